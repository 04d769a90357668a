# frozen_string_literal: true

Rails.application.routes.draw do
  resources :orders, only: %i[index show create]
  get "reports/totals"
  get "reports/broken"
  get "up" => "rails/health#show"
end
