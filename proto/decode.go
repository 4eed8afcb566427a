package proto

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	// MaxDepth is how deeply the objects and arrays of a JSON document may nest.
	MaxDepth = 32
	// MaxElements is how many array elements the known fields of a document may hold in all.
	MaxElements = 1 << 16
)

// A Message is any message of the schema.
type Message = protoreflect.ProtoMessage

// Unmarshal reads the JSON form of m, skipping members that it does not know.
// The caller limits the size of data.
func Unmarshal(data []byte, m Message) error { return decodeMessage(data, tolerant, m) }

// A mode says what a decoder lets through. No mode allows a repeated member or
// text that is not UTF-8. protojson has no mode as narrow as the first two.
type mode int

const (
	strict   mode = iota // leaves
	tolerant             // also unknown members
	lenient              // also nulls and every base64 variant, as other DSSE tools write
)

type decoder struct {
	jsontext.Decoder
	input    bytes.Buffer
	mode     mode
	elements int
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

func decodeMessage(data []byte, mode mode, m Message) error {
	return decode(data, mode, func(d *decoder) error { return d.message(m.ProtoReflect()) })
}

// decode has read consume the one value in data, and adds the place to its error.
func decode(data []byte, mode mode, read func(*decoder) error) error {
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	d.input, d.mode, d.elements = *bytes.NewBuffer(data), mode, 0
	d.Reset(&d.input)
	if err := read(d); err != nil {
		if _, ok := errors.AsType[*jsontext.SyntacticError](err); ok || d.StackPointer() == "" {
			return err
		}
		return fmt.Errorf("%.200q: %w", d.StackPointer(), err)
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("data after the JSON value")
	}
	return nil
}

var errUnknownMember = errors.New("unknown field")

// open consumes a token of the wanted kind.
func (d *decoder) open(want jsontext.Kind, what string) (jsontext.Token, error) {
	t, err := d.ReadToken()
	if errors.Is(err, io.EOF) {
		return t, fmt.Errorf("want %s, not an empty input", what)
	}
	if err == nil && t.Kind() != want {
		err = fmt.Errorf("want %s", what)
	}
	return t, err
}

// object calls member with each name; member consumes the value.
func (d *decoder) object(member func(name string) error) error {
	if _, err := d.open('{', "an object"); err != nil {
		return err
	}
	for {
		t, err := d.ReadToken()
		if err != nil || t.Kind() == '}' {
			return err
		}
		if err := member(t.String()); err != nil {
			return err
		}
	}
}

// array calls element for each element, which it consumes.
func (d *decoder) array(element func() error) error {
	if _, err := d.open('[', "an array"); err != nil {
		return err
	}
	for d.PeekKind() != ']' {
		if d.elements++; d.elements > MaxElements {
			return fmt.Errorf("more than %d array elements", MaxElements)
		}
		if err := element(); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}

func (d *decoder) string() (string, error) {
	t, err := d.open('"', "a string")
	if err != nil {
		return "", err
	}
	return t.String(), nil
}

func (d *decoder) skip() error {
	for depth := d.StackDepth(); ; {
		if _, err := d.ReadToken(); err != nil || d.StackDepth() == depth {
			return err
		}
		if d.StackDepth() > MaxDepth {
			return fmt.Errorf("nested deeper than %d", MaxDepth)
		}
	}
}

func (d *decoder) message(m protoreflect.Message) error {
	switch m := m.Interface().(type) {
	case *timestamppb.Timestamp:
		return d.timestamp(m)
	case *durationpb.Duration:
		return d.duration(m)
	}
	fields := m.Descriptor().Fields()
	return d.object(func(name string) error {
		f := fields.ByJSONName(name)
		switch {
		case f == nil && d.mode == strict:
			return errUnknownMember
		case f == nil, d.mode == lenient && d.PeekKind() == 'n':
			return d.skip()
		}
		return d.field(m, f)
	})
}

func (d *decoder) field(m protoreflect.Message, f protoreflect.FieldDescriptor) error {
	switch {
	case f.IsMap():
		entries := m.Mutable(f).Map()
		return d.object(func(name string) error {
			s, err := d.string()
			entries.Set(protoreflect.ValueOfString(name).MapKey(), protoreflect.ValueOfString(s))
			return err
		})
	case f.IsList():
		list := m.Mutable(f).List()
		return d.array(func() error {
			if f.Message() != nil {
				return d.message(list.AppendMutable().Message())
			}
			v, err := d.scalar(f.Kind())
			if err == nil {
				list.Append(v)
			}
			return err
		})
	case f.Message() != nil:
		return d.message(m.Mutable(f).Message())
	}
	v, err := d.scalar(f.Kind())
	if err == nil {
		m.Set(f, v)
	}
	return err
}

func (d *decoder) scalar(kind protoreflect.Kind) (v protoreflect.Value, err error) {
	switch kind {
	case protoreflect.BoolKind:
		t, err := d.ReadToken()
		if err == nil && t.Kind() != 't' && t.Kind() != 'f' {
			err = errors.New("want true or false")
		}
		return protoreflect.ValueOfBool(t.Kind() == 't'), err
	case protoreflect.Uint32Kind:
		t, err := d.open('0', "a number")
		if err != nil {
			return v, err
		}
		n, err := parseDecimal(t.String(), 32)
		return protoreflect.ValueOfUint32(uint32(n)), err
	}
	s, err := d.string()
	if err != nil {
		return v, err
	}
	switch kind {
	case protoreflect.Uint64Kind:
		n, err := parseDecimal(s, 64)
		return protoreflect.ValueOfUint64(n), err
	case protoreflect.BytesKind:
		b, err := d.base64(s)
		return protoreflect.ValueOfBytes(b), err
	}
	return protoreflect.ValueOfString(s), nil
}

func (d *decoder) base64(s string) ([]byte, error) {
	b, err := base64.StdEncoding.Strict().DecodeString(s)
	if err == nil && base64.StdEncoding.EncodedLen(len(b)) == len(s) { // the library skips newlines
		return b, nil
	}
	if d.mode == lenient {
		return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(s))
	}
	return nil, errors.New("want padded standard base64")
}

func (d *decoder) timestamp(ts *timestamppb.Timestamp) error {
	s, err := d.string()
	if err != nil {
		return err
	}
	t, err := time.Parse(time.RFC3339, s)
	if err != nil || t.Unix() < 0 || formatTime(t) != s {
		return fmt.Errorf("want a time like 2030-01-02T15:04:05Z, not %.40q", s)
	}
	ts.Seconds, ts.Nanos = t.Unix(), int32(t.Nanosecond())
	return nil
}

func (d *decoder) duration(dur *durationpb.Duration) error {
	s, err := d.string()
	if err != nil {
		return err
	}
	digits, ok := strings.CutSuffix(s, "s")
	n, err := parseDecimal(digits, 32)
	if !ok || err != nil {
		return fmt.Errorf("want whole seconds like 86400s, not %.40q", s)
	}
	dur.Seconds = int64(n)
	return nil
}

// parseDecimal accepts digits only, without leading zeros.
func parseDecimal(s string, bits int) (uint64, error) {
	n, err := strconv.ParseUint(s, 10, bits)
	if err != nil || len(s) > 1 && s[0] == '0' {
		return 0, fmt.Errorf("want a decimal integer below 2^%d, not %.40q", bits, s)
	}
	return n, nil
}
