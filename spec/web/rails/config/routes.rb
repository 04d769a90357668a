# frozen_string_literal: true

Rails.application.routes.draw do
  %w[index search meet missing crash download stream cached].each do |action|
    get "books/#{action}", to: "books##{action}"
  end
  get "events", to: "events#index"
end
