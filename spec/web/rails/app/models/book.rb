# frozen_string_literal: true

class Book < ActiveRecord::Base
  belongs_to :author

  def byline
    "<b> by #{author.name}"
  end
end
