# frozen_string_literal: true

# Libraries that Debian does not package. They come from the installed gems, or else from the folder that
# LIBRARY_CHECKOUTS names, which holds checkouts under the names of their repositories.
module Libraries
  FOLDERS = {
    "datadog" => %w[dd-trace-rb libdatadog-rb],
    "opentelemetry-sdk" => %w[api common registry sdk semantic_conventions].map { "opentelemetry-ruby/#{_1}" },
    "resque" => %w[resque]
  }.freeze

  # Ruby's flags that let a child load these gems. It skips the example if one is not here.
  def flags_for(*names)
    names.flat_map do |name|
      next [] if Gem::Specification.find_all_by_name(name).any?

      folders = FOLDERS.fetch(name).map { File.expand_path("#{_1}/lib", ENV.fetch("LIBRARY_CHECKOUTS", scratch)) }
      next folders.map { "-I#{_1}" } if folders.all? { File.directory?(_1) }

      checkouts = FOLDERS[name].map { _1[%r{[^/]+}] }.uniq.join(" and ")
      skip "#{name} is not here: install it, or name a folder with #{checkouts} in LIBRARY_CHECKOUTS"
    end
  end
end
