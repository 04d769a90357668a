# frozen_string_literal: true

require_relative "support/server"

# The same application is served with the middleware under /on, and without it under /plain.
RSpec.describe "responses with the page on", :once do
  { "Rack 2" => "6.1", "Rack 3" => "7.2" }.each do |rack, version|
    stack = RailsStacks.find(version)

    context "with #{rack}", skip: (RailsStacks.missing(version) unless stack) do
      extend WebServer::Shared
      serving "rack", stack

      def both(name, headers = {}) = %w[plain on].map { |mount| server.get("/#{mount}/#{name}", headers) }

      def headers_of(response) = response.to_hash.except("server-timing", "content-length", "transfer-encoding")

      %w[page shared split shouting unclosed script latin proxied missing].each do |name|
        it "have the badge and nothing else new: #{name}" do
          plain, on = both(name)

          expect(on.body.b.scan(WebServer::BADGE)).to match [include(%(href="#{server.link(on)}/last"))]
          expect(on.body.b.sub(WebServer::BADGE, "")).to eq plain.body.b
          expect(on.body.b.partition(WebServer::BADGE).last).to match(%r{\A(</body></html>[^']*)?\z}i)
          expect([on.code, headers_of(on)]).to eq [plain.code, headers_of(plain)]
        end
      end

      untouched = %w[json turbo fragment wide gzip attachment partial unchanged stream file half_hijack].product([{}])
      untouched << ["callable", {}] if rack == "Rack 3"
      untouched += [{ "X-Requested-With" => "XMLHttpRequest" }, { "Turbo-Frame" => "a" }, { "HX-Request" => "true" },
                    { "Sec-Fetch-Dest" => "empty" }, { "Sec-Fetch-Dest" => "iframe" }].map { ["page", _1] }
      untouched.each do |name, headers|
        it "have only Server-Timing: #{name} #{headers.to_a.join(" ")}" do
          plain, on = both(name, headers)

          expect([on.code, on.to_hash.except("server-timing"), on.body]).to eq [plain.code, plain.to_hash, plain.body]
          expect(server.read(server.link(on))).to include "GET /on/#{name}\n#{on.code} · "
        end
      end

      it "have the badge when Turbo Drive fetches a page" do
        response = server.get("/on/page", "Sec-Fetch-Dest" => "empty", "Accept" => "text/html, application/xhtml+xml")
        expect(response.body).to match WebServer::BADGE
      end

      it "keep the length that HEAD gives" do
        plain, on = %w[plain on].map { |mount| server.connect { |http| http.head("/#{mount}/shared") } }
        expect(on.to_hash.except("server-timing")).to eq plain.to_hash
      end

      it "keep the application's own Server-Timing" do
        expect(server.get("/on/timed").get_fields("Server-Timing")).to match [/\Adb;dur=3, profiling;dur=[\d.]+;desc=/]
      end

      it "close a replaced body once" do
        closed = File.join(server.root, "closed")
        server.read("/on/_profiling")
        FileUtils.rm_f(closed)
        server.page_of("/on/proxied")

        expect(File.read(closed)).to eq "x"
      end

      it "leave a hijacked socket alone, and are listed" do
        plain, on = both("hijack")

        expect([on.to_hash, on.body]).to eq [plain.to_hash, plain.body]
        eventually { server.read("/on/_profiling").match?(%r{^GET /on/hijack.*\|hijacked\|}) }
      end

      it "are listed with the class of their error, and without its message" do
        expect(server.get("/on/crash").body).to include "a secret in a message (IOError)"
        expect(server.read("/on/_profiling")).to match(%r{^GET /on/crash.*\|IOError\|}).and(satisfy { !_1["secret"] })
        expect(server.process.warnings).to be_empty
      end
    end
  end
end
