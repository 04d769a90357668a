# frozen_string_literal: true

require "etc"
require "fileutils"
require "open3"
require "securerandom"
require "tmpdir"
require "uri"
require_relative "eventually"
require_relative "tools"

# One real PostgreSQL for the whole suite. It starts on first use, listens on loopback, and ends with this process.
module Postgres
  USER = "spec"
  PASSWORD = SecureRandom.hex(12)
  SETTINGS = { listen_addresses: "127.0.0.1", unix_socket_directories: "", fsync: "off", synchronous_commit: "off",
               full_page_writes: "off", autovacuum: "off", jit: "off", shared_buffers: "16MB",
               log_line_prefix: "<%d> " }.freeze

  class << self
    # The URL of the server's own database, `postgres`.
    def url = url_of("postgres")

    # The URL of a new, empty database. With `log`, the server records its statements for `Postgres.statements`.
    def database(log: false)
      name = "spec_#{SecureRandom.hex(4)}"
      psql("CREATE DATABASE #{name}", *("ALTER DATABASE #{name} SET log_statement = 'all'" if log))
      url_of(name)
    end

    # What the server was asked to run in that database, in order. Statements that it could not parse are missing.
    def statements(url)
      entry = /^<#{URI(url).path.delete_prefix("/")}> LOG:  (?:statement|execute [^:]+): (.*(?:\n\t.*)*)/
      log.scan(entry).flatten.map { |statement| statement.gsub("\n\t", "\n") }
    end

    private

    def url_of(name) = "postgres://#{USER}:#{PASSWORD}@127.0.0.1:#{port}/#{name}"

    def port = @port ||= start

    def log = File.read("#{@folder}/log", encoding: "UTF-8").scrub

    def start
      # Only its owner can enter the folder of `Scratch`, and the server may run as another user.
      folder = @folder = Dir.mktmpdir("profiling-postgres")
      at_own_exit { FileUtils.rm_rf(folder) }
      File.write("#{folder}/password", PASSWORD)
      FileUtils.chown_R(account[:uid], account[:gid], folder)
      run(Tools.postgres("initdb"), "--pgdata=data", "--username=#{USER}", "--pwfile=password", "--auth=md5",
          "--encoding=UTF8", "--no-locale", "--no-sync", **account)
      Tools.free_port.tap { |port| serve(port) }
    end

    def serve(port)
      flags = SETTINGS.merge(port:).map { |name, value| "--#{name}=#{value}" }
      server = Process.detach(spawn(Tools.postgres("postgres"), "-D", "data", *flags,
                                    chdir: @folder, in: File::NULL, %i[out err] => ["#{@folder}/log", "a"], **account))
      at_own_exit { stop(server) }
      Eventually.eventually("PostgreSQL") { log.include?("ready to accept connections") || !server.alive? }
      raise "PostgreSQL did not start:\n#{log}" unless server.alive?
    end

    # On SIGQUIT the server ends its children and exits without a checkpoint.
    def stop(server)
      Process.kill("QUIT", server.pid) if server.alive?
      server.join
    end

    def at_own_exit
      owner = Process.pid
      at_exit { yield if Process.pid == owner }
    end

    # Options for `spawn`. PostgreSQL refuses to run as root.
    def account
      return {} unless Process.euid.zero?

      user = Etc.getpwnam(File.foreach("/etc/passwd").any?(/\Apostgres:/) ? "postgres" : "nobody")
      { uid: user.uid, gid: user.gid }
    end

    def psql(*commands) = run(Tools.postgres("psql"), "--no-psqlrc", *commands.map { "--command=#{_1}" }, url)

    def run(*command, **options)
      output, status = Open3.capture2e(*command, chdir: @folder, **options)
      raise "#{command.first} failed:\n#{output}" unless status.success?
    end
  end
end
