# frozen_string_literal: true

RSpec.describe "the layout table" do
  it "agrees with the headers of the 57 releases from 3.1.0 to 4.0.9" do
    target = File.join(RubyProcess::ROOT, "target", "layout_oracle")
    run = run_command("cargo", "check", "--locked", "--target-dir", target,
                      chdir: File.join(__dir__, "layout_oracle"), timeout: 1800, check: false)

    expect(run.status).to be_success, run.stderr
  end
end
