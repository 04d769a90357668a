# frozen_string_literal: true

source "https://rubygems.org"

gemspec

gem "minitest"
gem "rake"
gem "rbs"
gem "rspec", "~> 3.12"
gem "stackprof"

# Pinned, because each release finds new offences.
gem "rubocop", "~> 1.39.0"
gem "rubocop-ast", "~> 1.24.0"
gem "rubocop-rspec", "~> 2.16.0"

# Those releases expect these in the standard library, which they have left.
%w[base64 benchmark ostruct racc].each { |name| gem name }

# The demo and the specs of the integrations.
%w[actioncable activejob activerecord railties].each { |name| gem name, ">= 6.1" }
%w[async connection_pool factory_bot pg puma redis sequel sidekiq sinatra sqlite3 webrick].each { |name| gem name }
%w[datadog delayed_job_active_record grape graphql msgpack opentelemetry-sdk resque].each { |name| gem name }
