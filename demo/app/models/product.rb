# frozen_string_literal: true

class Product < ActiveRecord::Base
  has_many :reviews

  # Planted fault: one query for each product in a list.
  def rating = reviews.sum(&:stars).fdiv(reviews.size)

  def summary = { id:, name:, cents:, rating: }
end
