# frozen_string_literal: true

require "pathname"
require "shellwords"
require_relative "platform"

# Debian's Linux and Ruby for aarch64, on a whole emulated machine that has no compiler, disk or network.
#
# Emulating only the process would not do: timers, signal frames, `clone` and /proc would be the emulator's imitations.
class ArmMachine < Platform
  FILES = File.join(Rubies::CACHE, "aarch64")
  # The processor signs return addresses, as Graviton 3 does, but by a cheaper sum.
  QEMU = %w[qemu-system-aarch64 -machine virt -cpu max,pauth-impdef=on,sve=off -smp 2 -m 3G -nic none -no-reboot
            -display none -monitor none -append].push("console=ttyAMA0 quiet panic=-1").freeze
  BOOT = <<~SH
    #!/busybox sh
    /busybox mkdir -p /usr/local/bin /tools /proc /sys /dev /tmp && /busybox --install -s /tools
    export PATH=/usr/bin:/bin:/tools HOME=/tmp LANG=C.UTF-8
    for name in bin lib; do [ -e /$name ] || ln -s usr/$name /$name; done
    chmod 1777 /tmp && mount -t proc proc /proc && mount -t sysfs sys /sys && mount -t devtmpfs dev /dev
    ip link set lo up && echo "127.0.0.1 localhost" >/etc/hosts && cd /tmp
  SH

  def self.kernel = Dir["#{FILES}/kernel/boot/vmlinuz-*"].first

  def self.ready?(series) = kernel && File.directory?("#{FILES}/ruby-#{series}") && Cross.precompiled("aarch64")

  def initialize(series, gem)
    super(ruby: ["/usr/bin/ruby#{series}"], env: {},
          compiler: ["#{Cross::TOOLS}/bin/aarch64-conda-linux-gnu-gcc", "-mbranch-protection=standard"])
    @system = "#{FILES}/ruby-#{series}"
    FileUtils.cp(gem, @gem = "#{@folder}/profiler.gem")
  end

  private

  # The machine has our files at the paths that they have here, and sends its results through the console.
  def run(jobs)
    install = [{}, "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "install", "--local", "-N", @gem]
    jobs = { install:, **jobs }
    steps = jobs.map { |name, (env, *arguments)| step("/results/#{name}", env, arguments) }
    console = boot([BOOT, *steps, "echo; echo BEGIN; tar -czC /results . | base64; echo END; poweroff -f"].join("\n"))
    archive = console[/^BEGIN\r?$(.*)^END\r?$/m, 1] or raise "the machine did not finish:\n#{console}"
    IO.popen(["tar", "-xzmC", @folder], "wb") { |tar| tar.write(archive.unpack1("m")) }
    jobs.to_h { |name, _| [name, replay("#{@folder}/#{name}")] }
  end

  def step(results, env, arguments)
    variables = env.merge("DD_PROFILING_OUTPUT_DIR" => "#{results}/profiles").map { |pair| pair.join("=") }
    command = ["env", *variables, "timeout", "-s", "KILL", "600", *@ruby, *arguments].shelljoin
    "mkdir -p #{results}/profiles; #{command} </dev/null >#{results}/out 2>#{results}/err; echo $? >#{results}/status"
  end

  def boot(script)
    RubyProcess.new([*QEMU, "-serial", "stdio", "-kernel", self.class.kernel, "-initrd", image(script)])
               .wait(timeout: 7200).stdout.scrub
  end

  def image(script)
    own = Scratch.directory
    File.write("#{own}/init", script, perm: 0o755)
    FileUtils.cp(Dir["#{@system}/{,usr/}bin/busybox"].first, own)
    shared = [@folder, FIXTURES, Stress::FOLDER, SamplingHelpers::FIXTURES].map { _1.delete_prefix("/") }
    parents = shared.flat_map { |path| Pathname(path).descend.map(&:to_s) }
    File.open(image = "#{Scratch.directory}/initrd", "wb") do |out|
      { @system => ["**/*"], own => ["*"], "/" => parents + shared.map { "#{_1}/**/*" } }
        .each { |base, patterns| pack(base, Dir.glob(patterns, base:), out) }
    end
    image
  end

  def pack(base, paths, out)
    IO.popen(%w[cpio --create --quiet --format=newc --owner=0:0], "w", chdir: base, out:) { _1.puts(paths) }
  end

  # A process that gives the same output, status and profiles.
  def replay(results)
    RubyProcess.new(["sh", "-c", "cat out; cat err >&2; exit $(cat status)"],
                    chdir: results, env: { "DD_PROFILING_OUTPUT_DIR" => "#{results}/profiles" }).wait(check: false)
  end
end
