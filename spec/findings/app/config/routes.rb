# frozen_string_literal: true

Rails.application.routes.draw do
  {
    posts: %i[index feed preloaded batched totals],
    events: %i[search audit show],
    shipping: %i[quote uptime],
    statements: %i[show recent],
    invoices: %i[number reprint tally],
    archives: %i[show current],
    imports: %i[prices checked quantity],
    duplicates: %i[index tallied],
    health: %i[show pause],
    checksums: %i[crowded alone],
    labels: %i[sheet preview],
    stops: %i[closest sorted],
    suggestions: %i[show bounded],
    documents: %i[size batched]
  }.each do |controller, actions|
    actions.each { |action| get "#{controller}/#{action}", to: "#{controller}##{action}" }
  end
end
