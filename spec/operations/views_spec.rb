# frozen_string_literal: true

require_relative "support/operations"

RSpec.describe "Action View's templates", :once do
  include IntegrationHelpers
  include Operations

  let(:run) { shared(:views, rails.version) { run_program("views", on: rails, env: { POSTGRES_URL: Postgres.url }) } }

  def only(action) = ["--endpoint", "PostsController##{action}"]

  def rendered(action) = run.json.dig(action, :rendered).to_h

  def post(name) = "app/views/posts/#{name}.html.erb"

  RailsStacks::VERSIONS.each do |version|
    context "with Rails #{version}" do
      let(:rails) { stack(version) }

      it "counts layouts, templates, partials and each item of a collection, and stores none of their text" do
        expect(rendered(:index)).to eq(
          "app/views/layouts/site.html.erb" => 2, post("index") => 2, post("_post") => 10, post("_frame") => 2,
          "app/views/shared/_byline.html.erb" => 10
        )
        expect(leaks(run) + run.warnings).to be_empty
        expect(counts(run, "view", *only(:index))).to eq rendered(:index)
      end

      it "leaves nested partials and queries out of a view's own time" do
        expect(rendered(:show).size).to eq 4
        show, chart, total = rows(run, "view", *only(:show)).values_at(*%w[show _chart _total].map { post(_1) })
        query = rows(run, "query", *only(:show)).fetch("SELECT pg_sleep(?)")

        expect([chart[:self], query[:self]]).to all be >= 100 * Operations::MILLISECOND
        expect(total[:total] - total[:self]).to be_within(Operations::MILLISECOND).of(query[:total])
        expect(show[:total] - show[:self]).to be_within(Operations::MILLISECOND).of(chart[:total] + total[:total])
      end

      it "labels samples with the innermost view, and with a query inside it" do
        cpu = rows(run, "view", *only(:show), "--type", "cpu")

        expect(labels_at(run, "in_chart", "operation view")).to eq [post("_chart")]
        expect(cpu.fetch(post("_chart"))[:self]).to be_between(*[50, 200].map { _1 * Operations::MILLISECOND })
        expect(run.samples.labelled("operation query" => "SELECT pg_sleep(?)").by_label("operation view", "wall-time"))
          .to match(post("_total") => be_positive)
      end

      it "counts views that raise, and leaves the error alone" do
        expect(run.json.dig(:broken, :body)).to eq "ActionView::Template::Error from KeyError"
        expect(counts(run, "view", *only(:broken))).to include(post("broken") => 1, post("_fault") => 1,
                                                               post("sorry") => 1)
      end
    end
  end
end
