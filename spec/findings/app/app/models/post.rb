# frozen_string_literal: true

class Post < ApplicationRecord
  belongs_to :author
  has_many :comments

  scope :latest, -> { order(id: :desc).limit(40) }

  def byline
    "#{title}, by #{author.name}" # fault: n_plus_one in PostsController#index
  end
end
