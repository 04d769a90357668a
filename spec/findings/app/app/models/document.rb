# frozen_string_literal: true

class Document < ApplicationRecord
end
