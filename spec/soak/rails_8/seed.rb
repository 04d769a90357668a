# frozen_string_literal: true

require_relative "config/environment"

ActiveRecord::Schema.define do
  create_table(:orders) { |table| table.string :customer }
  create_table :items do |table|
    table.references :order
    table.integer :cents
  end
end
[Order, Item].each(&:reset_column_information)
20.times { |number| Order.create!(customer: "No. #{number}", items: Array.new(3) { Item.new(cents: _1 + number) }) }
