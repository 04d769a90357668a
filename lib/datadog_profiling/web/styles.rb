# frozen_string_literal: true

require_relative "badge"
require_relative "figures"

module DatadogProfiling
  module Web
    # The stylesheets. They are served as files, which a strict content security policy allows.
    module Styles
      BADGE = <<~CSS.freeze
        a##{Badge::ID} {
          all: initial !important; position: fixed !important; right: 8px !important; bottom: 8px !important;
          z-index: 2147483647 !important; padding: 4px 10px !important; border: 1px solid #8a93a6 !important;
          border-radius: 14px !important; background: #1a1f2b !important; color: #fff !important;
          font: 600 12px/16px system-ui, sans-serif !important; white-space: nowrap !important; cursor: pointer !important;
        }
        a##{Badge::ID}:hover, a##{Badge::ID}:focus-visible { background: #2f5bd7 !important; }
        a##{Badge::ID}:focus-visible { outline: 2px solid #8aabff !important; }
        @media print { a##{Badge::ID} { display: none !important; } }
      CSS

      PAGES = <<~CSS
        :root {
          color-scheme: light dark;
          --ground: #f4f5f8; --card: #fff; --rule: #e1e4ea; --ink: #1a1f2b; --quiet: #5d6678; --link: #2f5bd7;
          --found: #9a4f00; --marked: #fff0c7; --failed: #c73a25;
        }
        @media (prefers-color-scheme: dark) {
          :root {
            --ground: #101319; --card: #191d26; --rule: #2b313e; --ink: #e7eaf0; --quiet: #9aa4b6; --link: #8aabff;
            --found: #f2ac4f; --marked: #3d3214; --failed: #ff8d7a;
          }
        }
        * { box-sizing: border-box; }
        body { margin: 0; background: var(--ground); color: var(--ink); font: 14px/1.45 system-ui, sans-serif; }
        header { display: flex; gap: 20px; padding: 10px 24px; background: var(--card); border-bottom: 1px solid var(--rule); }
        main { display: flex; flex-direction: column; gap: 14px; max-width: 1280px; margin: auto; padding: 18px 24px 32px; }
        h1, h2, h3, p, dl, dd, pre, ul { margin: 0; }
        h1, h3, p, li, .name { overflow-wrap: anywhere; }
        h1 { font-size: 20px; }
        h2 { display: flex; justify-content: space-between; margin-bottom: 6px; font-size: 15px; }
        h2 a { font-size: 13px; font-weight: 400; }
        h3 { color: var(--found); font-size: 14px; }
        a { color: var(--link); text-decoration: none; }
        a:hover { text-decoration: underline; }
        code { font: 12.5px/1.5 ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; }
        small { display: block; }
        small, dt, th, .note, .about, td summary { color: var(--quiet); font-size: 12.5px; }
        summary { cursor: pointer; }
        .about { margin-top: -12px; font-size: 14px; }
        .card { padding: 12px 16px; border: 1px solid var(--rule); border-radius: 8px; background: var(--card); }
        .notice { padding: 10px 16px; border-radius: 8px; background: var(--marked); }
        .failed { color: var(--failed); font-weight: 600; overflow-wrap: anywhere; }
        .place { color: var(--link); font-weight: 600; }
        .statement { display: block; max-height: 7.5em; overflow-y: auto; }
        .chip {
          display: inline-block; margin: 0 4px 2px 0; padding: 0 8px; border-radius: 10px; background: var(--marked);
          color: var(--found); font-size: 12.5px; font-weight: 600;
        }
        nav { display: flex; gap: 20px; }
        dl { display: flex; flex-wrap: wrap; gap: 8px 36px; }
        dd { font-size: 18px; font-weight: 650; }
        article { display: flex; flex-direction: column; gap: 6px; }
        article + article { margin-top: 14px; padding-top: 14px; border-top: 1px solid var(--rule); }
        table { width: 100%; border-collapse: collapse; }
        th, td { padding: 6px 8px; text-align: left; vertical-align: baseline; }
        th { white-space: nowrap; }
        td { border-top: 1px solid var(--rule); }
        tr > :first-child { padding-left: 0; }
        tr > :last-child { padding-right: 0; }
        .number { width: 1%; padding-left: 16px; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
        .source { contain: inline-size; overflow-x: auto; padding: 6px 0; border-radius: 6px; background: var(--ground); tab-size: 2; }
        .source code { display: grid; width: max-content; min-width: 100%; }
        .source code > * { padding-right: 12px; color: inherit; }
        .source code > ::before {
          content: attr(data-line); display: inline-block; width: 6ch; margin-right: 2ch; color: var(--quiet); text-align: right;
        }
        mark { background: var(--marked); }
        iframe { display: block; width: 100%; height: 560px; border: 1px solid var(--rule); border-radius: 6px; }
        @media (max-width: 720px) {
          header, main { padding-inline: 10px; }
          .card { padding-inline: 12px; }
          thead, td:empty { display: none; }
          table, tbody { display: block; }
          tr { display: flex; flex-wrap: wrap; gap: 2px 14px; padding: 8px 0; }
          tr + tr { border-top: 1px solid var(--rule); }
          td, td.number { width: auto; padding: 0; border: 0; }
          td.name { width: 100%; }
          iframe { height: 760px; }
          td.number::before { content: attr(data-title) " "; color: var(--quiet); font-size: 12.5px; }
        }
      CSS

      # With the figures of that request, if it is kept.
      def self.badge(entry)
        return BADGE unless entry&.headers_ns

        figures = [Figures.time(entry.headers_ns), *(Figures.queries(entry.queries) if entry.queries&.positive?)]
        %(#{BADGE}a##{Badge::ID}::after { all: unset; content: " · #{figures.join(" · ")}" !important; }\n)
      end
    end
  end
end
