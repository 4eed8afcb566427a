package measure

import (
	"bytes"
	"crypto/sha512"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-log/muster/internal/input"
)

// MaxEventLogSize is the largest event log with its padding, in bytes. Real
// ones have at most 256 KiB.
const MaxEventLogSize = 16 << 20

const (
	eventNoAction   = 3 // informs, and extends nothing
	algorithmSHA384 = 0x0C
)

// Replay returns the RTMRs that a TDX event log leads to. The log is the binary
// table of /sys/firmware/acpi/tables/data/CCEL, or dstack's JSON array.
func Replay(log []byte) ([4][]byte, error) {
	if len(log) > MaxEventLogSize {
		return [4][]byte{}, fmt.Errorf("event log: %d bytes, over the limit of %d", len(log), MaxEventLogSize)
	}
	var (
		r   registers
		err error
	)
	if text := bytes.TrimSpace(input.Text(log)); bytes.HasPrefix(text, []byte("[")) {
		err = r.replayJSON(text)
	} else {
		err = r.replayCCEL(input.Binary(log))
	}
	if err == nil && r == (registers{}) {
		err = errors.New("it holds no measurement")
	}
	if err != nil {
		return [4][]byte{}, fmt.Errorf("event log: %w", err)
	}
	return [4][]byte{r[0][:], r[1][:], r[2][:], r[3][:]}, nil
}

type registers [4][sha512.Size384]byte

func (r *registers) extend(index int64, eventType uint32, digest []byte) error {
	switch {
	case eventType == eventNoAction:
		return nil
	case index < 0 || index >= int64(len(r)):
		return fmt.Errorf("there is no RTMR%d", index)
	case len(digest) != sha512.Size384:
		return errors.New("it has no SHA-384 digest")
	}
	r[index] = sha512.Sum384(slices.Concat(r[index][:], digest))
	return nil
}

type jsonEvent struct {
	IMR     *int64 `json:"imr"`
	Type    uint32 `json:"event_type"`
	Digest  string `json:"digest"`
	Name    string `json:"event"`
	Payload string `json:"event_payload"`
}

func (r *registers) replayJSON(text []byte) error {
	var events []jsonEvent
	if err := json.Unmarshal(text, &events); err != nil {
		return err
	}
	for i, e := range events {
		digest, err := e.digest()
		if err == nil {
			err = r.extend(*e.IMR, e.Type, digest)
		}
		if err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
	}
	return nil
}

// digest is computed for dstack's own run-time events, which leave it out.
func (e jsonEvent) digest() ([]byte, error) {
	if e.IMR == nil {
		return nil, errors.New(`it has no "imr"`)
	}
	if e.Digest != "" || *e.IMR != 3 {
		return input.Hex(e.Digest)
	}
	payload, err := input.Hex(e.Payload)
	sum := sha512.Sum384(slices.Concat(binary.LittleEndian.AppendUint32(nil, e.Type), []byte(":"+e.Name+":"), payload))
	return sum[:], err
}

// replayCCEL reads a TCG crypto-agile log, in which index 1 is RTMR0.
func (r *registers) replayCCEL(log []byte) error {
	c := &cursor{rest: log}
	c.take(28) // the first event has the old layout, and gives the size of each digest
	spec := &cursor{rest: c.take(c.number(4))}
	if string(spec.take(16)) != "Spec ID Event03\x00" {
		return errors.New("want a binary CCEL table or a JSON array of events")
	}
	spec.take(8)
	sizes := map[uint32]uint32{}
	for n := spec.number(4); n > 0 && !spec.short; n-- {
		algorithm := spec.number(2)
		sizes[algorithm] = spec.number(2)
	}
	for i := 1; !padding(c.rest); i++ {
		index, eventType := c.number(4), c.number(4)
		var digest []byte
		for n := c.number(4); n > 0 && !c.short; n-- {
			algorithm := c.number(2)
			size, ok := sizes[algorithm]
			if !ok && !c.short {
				return fmt.Errorf("event %d: the header does not list algorithm %#x", i, algorithm)
			}
			if d := c.take(size); algorithm == algorithmSHA384 {
				digest = d
			}
		}
		if c.take(c.number(4)); c.short {
			return fmt.Errorf("event %d is cut short", i)
		}
		if err := r.extend(int64(index)-1, eventType, digest); err != nil {
			return fmt.Errorf("event %d: %w", i, err)
		}
	}
	return nil
}

// padding reports whether b is the unused end of a table.
func padding(b []byte) bool {
	return !slices.ContainsFunc(b, func(c byte) bool { return c != b[0] || c != 0 && c != 0xFF })
}

// A cursor takes little-endian fields, and notes when it runs out.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n uint32) []byte {
	if uint64(n) > uint64(len(c.rest)) {
		c.short = true
		return nil
	}
	b := c.rest[:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) number(size uint32) uint32 {
	var b [4]byte
	copy(b[:], c.take(size))
	return binary.LittleEndian.Uint32(b[:])
}
