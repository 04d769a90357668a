# frozen_string_literal: true

require_relative "../config/environment"

ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define do
  create_table(:products, force: true) do |table|
    table.string :name
    table.integer :cents
  end
  create_table(:reviews, force: true) do |table|
    table.references :product
    table.integer :stars
  end
end

random = Random.new(1)
names = %w[oak walnut steel linen wool glass].product(%w[small large folding round], %w[table lamp chair shelf stool])
Product.insert_all(names.map { |words| { name: words.join(" "), cents: random.rand(900..90_000) } })
Review.insert_all(Product.ids.flat_map { |id| Array.new(5) { { product_id: id, stars: random.rand(1..5) } } })
