# frozen_string_literal: true

# One message in protobuf's wire format, read without a schema.
class Protobuf
  class Malformed < StandardError; end

  def initialize(bytes)
    @bytes = bytes.b
    @at = 0
    @fields = {}
    read_field while @at < @bytes.bytesize
  end

  def numbers = @fields.keys

  def uint(number) = all(number, Integer).last || 0

  def int(number) = self.class.signed(uint(number))

  # A repeated number, packed or not.
  def uints(number) = @fields.fetch(number, []).flat_map { |value| value.is_a?(String) ? unpack(value) : value }

  def ints(number) = uints(number).map { |value| self.class.signed(value) }

  def strings(number)
    all(number, String).map do |bytes|
      text = bytes.dup.force_encoding("UTF-8")
      text.valid_encoding? ? text : raise(Malformed, "#{text.inspect} is not UTF-8")
    end
  end

  def bytes(number) = all(number, String).last

  def messages(number) = all(number, String).map { |bytes| self.class.new(bytes) }

  def self.signed(value) = value >= 2**63 ? value - (2**64) : value

  private

  def all(number, type)
    values = @fields.fetch(number, [])
    values.all?(type) ? values : raise(Malformed, "field #{number} has the wrong wire type")
  end

  def read_field
    number, type = varint.divmod(8)
    raise Malformed, "field number 0" if number.zero?

    (@fields[number] ||= []) << case type
                                when 0 then varint
                                when 1 then take(8).unpack1("Q<")
                                when 2 then take(varint)
                                when 5 then take(4).unpack1("L<")
                                else raise Malformed, "wire type #{type}"
                                end
  end

  def take(size)
    raise Malformed, "cut short" if @at + size > @bytes.bytesize

    @bytes.byteslice((@at += size) - size, size)
  end

  def varint
    value = shift = 0
    while shift < 64
      byte = @bytes.getbyte(@at) or raise Malformed, "cut short"
      @at += 1
      value |= (byte & 0x7f) << shift
      return value if byte < 0x80

      shift += 7
    end
    raise Malformed, "a number of more than 64 bits"
  end

  def unpack(packed)
    values = []
    value = shift = 0
    packed.each_byte do |byte|
      value |= (byte & 0x7f) << shift
      shift += 7
      next if byte >= 0x80

      values << value
      value = shift = 0
    end
    shift.zero? ? values : raise(Malformed, "a packed number is cut short")
  end
end
