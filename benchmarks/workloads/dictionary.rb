# frozen_string_literal: true

# The cost of a period's 600 samples and of ending it, with the dictionary kept and with it emptied each time.
require_relative "contenders"
require_relative "application"

application = Application.new
period = lambda do
  sampling = Array.new(QUICK ? 10 : 600) { application.visit { Lab.time(:sample, false) } }.sum
  sampling + Lab.time_export([], 0)[1].sum
end
times = alternate({ kept: ours(:empty_handler), emptied: ours(:empty_handler, :no_lasting_dictionary) }) do
  Array.new(4) { period.call }.last if Collector.running?
end
report(**times.except(:none))
