# frozen_string_literal: true

require "openssl"
require_relative "scratch"

# A certificate authority that lasts for one example.
class Authority
  # The authority's own certificate, in PEM.
  attr_reader :path

  def initialize
    @root, @key = issue("root #{object_id}", { "basicConstraints" => "CA:TRUE" })
    @path = write(@root)
  end

  # For a server. With `clients`, it wants a certificate of this authority from them too.
  def context(name = "IP:127.0.0.1", expired: false, clients: false)
    OpenSSL::SSL::SSLContext.new.tap do |context|
      context.add_certificate(*issue("server", { "subjectAltName" => name }, expired:))
      next unless clients

      context.ca_file = path
      context.verify_mode = OpenSSL::SSL::VERIFY_PEER | OpenSSL::SSL::VERIFY_FAIL_IF_NO_PEER_CERT
    end
  end

  # The paths of a certificate and its key.
  def client = issue("client", { "extendedKeyUsage" => "clientAuth" }).map { |part| write(part) }

  private

  def write(part) = File.join(Scratch.directory, "file.pem").tap { |path| File.write(path, part.to_pem) }

  def issue(name, extensions, expired: false)
    key = OpenSSL::PKey::EC.generate("prime256v1")
    certificate = OpenSSL::X509::Certificate.new
    { version: 2, serial: Random.new.rand(1 << 60), subject: OpenSSL::X509::Name.new([["CN", name]]), public_key: key,
      not_before: Time.now - 7200, not_after: Time.now + (expired ? -3600 : 3600) }
      .each { |field, value| certificate.public_send("#{field}=", value) }
    certificate.issuer = (@root || certificate).subject
    extensions.each { |pair| certificate.add_extension(OpenSSL::X509::ExtensionFactory.new.create_extension(*pair)) }
    [certificate.sign(@key || key, "SHA256"), key]
  end
end
