# frozen_string_literal: true

RSpec.describe "docs/settings.md", :once do
  let(:table) { SettingsHelpers::Settings::Table }
  let(:rows) do
    lines = File.readlines(File.join(RubyProcess::ROOT, "docs/settings.md"), encoding: "UTF-8").grep(/\A\| `/)
    lines.map { |line| line.delete("`").split("|")[1..-2].map(&:strip) }
  end

  it "has every setting, with its variables, keyword, type and default" do
    expected = table::ALL.values.map do |row|
      [row.variables.join(", "), row.name.to_s, row.type.description, row.default || "unset"]
    end
    expect(rows.select { |row| row.size == 5 }.map { |row| row.first(4) }).to eq(expected)
  end

  it "has every variable that is accepted and unnecessary" do
    expect(rows.select { |row| row.size == 2 }.map(&:first)).to eq(table::UNNECESSARY)
  end
end
