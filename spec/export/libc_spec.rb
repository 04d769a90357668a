# frozen_string_literal: true

# getenv races with ENV[]=, and the others take locks that a fork would inherit.
# A new version of any crate may add such a call.
RSpec.describe "The threads that deliver", :once do
  include ExportHelpers

  let(:watcher) do
    source = scratch_file("watcher.c", <<~C)
      #define _GNU_SOURCE
      #include <dlfcn.h>
      #include <stdio.h>
      #include <string.h>
      #include <sys/prctl.h>

      #define WATCH(name) void *name(void *a, void *b, void *c, void *d) { \\
        char thread[17] = {0}; \\
        prctl(PR_GET_NAME, thread); \\
        if (!strncmp(thread, "ddprof", 6)) dprintf(2, "call: %s\\n", #name); \\
        return ((void *(*)(void *, void *, void *, void *))dlsym(RTLD_NEXT, #name))(a, b, c, d); \\
      }
      WATCH(getenv) WATCH(localtime) WATCH(localtime_r) WATCH(tzset) WATCH(getaddrinfo)
    C
    "#{source}.so".tap { |library| run_command("cc", "-shared", "-fPIC", "-o", library, source) }
  end

  it "ask libc for names, and for neither the environment nor the local time" do
    skip "needs Linux" unless RUBY_PLATFORM.include?("linux")
    authority = Authority.new
    agent = Backend.new(DatadogUpload, tls: authority.context("DNS:localhost"))
    child = exporting("burn 0.05; done Collector.flush",
                      { "LD_PRELOAD" => watcher, "SSL_CERT_FILE" => authority.path,
                        "DD_TRACE_AGENT_URL" => agent.url("localhost"),
                        "DD_PROFILING_PYROSCOPE_URL" => Backend.new(PyroscopePush).url,
                        "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => Backend.new(nil, script: [200] * 9).url })
    expect([result(child), child.stderr.scan(/^call: (\w+)/).flatten]).to eq([true, ["getaddrinfo"]])
  end
end
