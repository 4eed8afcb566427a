package proto

import (
	"encoding/base64"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Marshal returns the JSON form of m. Unlike protojson's, the bytes depend on m
// alone, as a statement's id must. Times are cut to milliseconds and durations to
// seconds, and bytes of a string that are not UTF-8 become U+FFFD.
func Marshal(m Message) []byte { return Append(make([]byte, 0, 1024), m) }

// Append appends the result of [Marshal] to b.
func Append(b []byte, m Message) []byte {
	switch m := m.(type) {
	case *timestamppb.Timestamp:
		return appendString(b, formatTime(m.AsTime()))
	case *durationpb.Duration:
		return append(strconv.AppendInt(append(b, '"'), m.Seconds, 10), `s"`...)
	}
	r := m.ProtoReflect()
	fields := r.Descriptor().Fields()
	b = append(b, '{')
	for i := range fields.Len() {
		if f := fields.Get(i); r.Has(f) {
			b = append(appendField(appendName(b, f.JSONName()), f, r.Get(f)), ',')
		}
	}
	return closeWith(b, '}')
}

func appendField(b []byte, f protoreflect.FieldDescriptor, v protoreflect.Value) []byte {
	switch {
	case f.IsMap():
		var names []string
		for k := range v.Map().Range {
			names = append(names, k.String())
		}
		slices.Sort(names)
		b = append(b, '{')
		for _, name := range names {
			value := v.Map().Get(protoreflect.ValueOfString(name).MapKey())
			b = append(appendString(appendName(b, name), value.String()), ',')
		}
		return closeWith(b, '}')
	case f.IsList():
		b = append(b, '[')
		for i := range v.List().Len() {
			b = append(appendValue(b, f.Kind(), v.List().Get(i)), ',')
		}
		return closeWith(b, ']')
	}
	return appendValue(b, f.Kind(), v)
}

func appendValue(b []byte, kind protoreflect.Kind, v protoreflect.Value) []byte {
	switch kind {
	case protoreflect.MessageKind:
		return Append(b, v.Message().Interface())
	case protoreflect.BoolKind:
		return strconv.AppendBool(b, v.Bool())
	case protoreflect.Uint32Kind:
		return strconv.AppendUint(b, v.Uint(), 10)
	case protoreflect.Uint64Kind:
		return append(strconv.AppendUint(append(b, '"'), v.Uint(), 10), '"')
	case protoreflect.BytesKind:
		return append(base64.StdEncoding.AppendEncode(append(b, '"'), v.Bytes()), '"')
	}
	return appendString(b, v.String())
}

func appendName(b []byte, name string) []byte { return append(appendString(b, name), ':') }

func appendString(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // the error only says that it replaced bad UTF-8
	return b
}

// closeWith ends an object or array, in place of any trailing comma.
func closeWith(b []byte, end byte) []byte {
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, end)
}

// formatTime writes the one form of a time: UTC, with milliseconds unless they are zero.
func formatTime(t time.Time) string {
	if t.Nanosecond() < int(time.Millisecond) {
		return t.UTC().Format(time.RFC3339)
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
