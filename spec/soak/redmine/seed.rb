# frozen_string_literal: true

# Fills Redmine with three public projects of 150 issues each, the same every time.
require "#{Dir.pwd}/config/environment" unless defined?(Rails)

Rails.logger.level = :warn
ActiveJob::Base.queue_adapter = :inline
Setting.login_required = "0"
Setting.rest_api_enabled = "1"
Setting.notified_events = []

RANDOM = Random.new(42)
WORDS = %w[cache query render slow thread puma login export report search timeout memory worker index page].freeze

def pick(list) = list.to_a.sample(random: RANDOM)
def words(count) = Array.new(count) { pick(WORDS) }.join(" ")

def text = <<~TEXTILE
  h2. #{words(3)}

  #{words(40)} *#{words(2)}* see ##{1 + RANDOM.rand(100)}

  * #{words(6)}
  * #{words(6)}

  <pre><code class="ruby">
  def double(list) = list.map { |n| n * 2 }
  </code></pre>
TEXTILE

ActiveRecord::Base.transaction do
  users = Array.new(10) do |i|
    User.create!(firstname: "U#{i}", lastname: "Bench", mail: "u#{i}@example.invalid") { |user| user.login = "u#{i}" }
  end
  User.current = User.find_by_login("admin")

  3.times do |number|
    project = Project.create!(name: "Project #{number}", identifier: "p#{number}", is_public: true, description: text)
    users.each { |user| Member.create!(project:, user:, roles: [Role.givable.first]) }
    150.times do |i|
      issue = Issue.create!(
        project:, tracker: pick(project.trackers), author: pick(users), assigned_to: pick(users), subject: words(5),
        description: text, start_date: Date.today - RANDOM.rand(20), due_date: Date.today + RANDOM.rand(40)
      )
      (i < 3 ? 15 : 1).times { Journal.create!(journalized: issue, user: pick(users), notes: text) }
    end
    page = WikiPage.new(wiki: project.reload.wiki, title: "Wiki")
    page.save_with_content(WikiContent.new(text: Array.new(10) { text }.join("\n"), author: users.first))
  end
end
