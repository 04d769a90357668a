# frozen_string_literal: true

class Item < ActiveRecord::Base
  belongs_to :order, optional: true
end
