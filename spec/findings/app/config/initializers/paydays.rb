# frozen_string_literal: true

days = Date.new(2000)..Date.new(Integer(ENV.fetch("LAST_PAYDAY_YEAR", 2001)))
Rails.configuration.x.paydays = days.select { |day| day.strftime("%d %a").match?(/\A2[2-8] Fri/) } # fault: slow_boot
