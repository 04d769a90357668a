# frozen_string_literal: true

require "datadog_profiling/settings"

# Makes settings from a Hash, and collects their warnings. It connects to nothing.
module SettingsHelpers
  Settings = DatadogProfiling.const_get(:Settings)

  def warnings = @warnings ||= []

  def settings(env, **keywords) = Settings.new(env, **keywords) { |warning| warnings << warning }

  # By kind.
  def destinations(env) = settings(env).export.fetch(:destinations).to_h { |place| [place.fetch(:kind), place] }
end
