# frozen_string_literal: true

Rails.application.routes.draw do
  resources :products, only: %i[index show]
  resources :orders, only: :create
  get "search", to: "searches#show"
  get "duplicates", to: "duplicates#index"
end
