# frozen_string_literal: true

days = Date.new(2030)..Date.new(2031)
Rails.configuration.x.weekends = days.select { |day| day.strftime("%a").start_with?("S") } # innocent: slow_boot
