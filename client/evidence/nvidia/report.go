package nvidia

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// MaxReportSize is the largest report, in bytes. Real ones are under 5 KiB.
const MaxReportSize = 32 << 10

const (
	requestHeader  = "\x11\xe0\x01\xff" // SPDM 1.1 GET_MEASUREMENTS: all blocks, signed
	responseHeader = "\x11\x60"         // SPDM 1.1 MEASUREMENTS
	nonceSize      = 32
	signatureSize  = 96
	dmtfBlock      = 1
)

// A Report is what a GPU or a switch says about itself. Its wire form is an
// SPDM 1.1 request followed by the response, with little-endian lengths:
//
//	11 E0 01 FF, nonce (32), slot (1)
//	11 60, parameters (2), block count (1), length (3), measurement blocks
//	device's nonce (32), length (2), opaque data
//	r (48), s (48): ECDSA P-384 with SHA-384 over all that precedes
type Report struct {
	// Nonce is the 32 bytes that the device was asked to sign.
	Nonce []byte
	// DriverVersion is like "550.90.07". A switch has none.
	DriverVersion string
	// FirmwareVersion is the version of a GPU's VBIOS or a switch's BIOS, like
	// "96.00.9F.00.01".
	FirmwareVersion string
	// Board is the model of a GPU's board as it appears in the name of its
	// VBIOS RIM, like "1010_0200_882". It is empty if the report does not say.
	Board string
	// FWID is the digest of the firmware that holds the signing key. It is nil
	// for switches and early drivers.
	FWID []byte
	// Measurements are keyed by RIM index, one less than the block's number.
	Measurements map[uint32][]byte

	decoder           []byte // the state of NVDEC0
	signed, signature []byte
}

// Parse reads a binary report. It checks the form and trusts nothing.
func Parse(raw []byte) (*Report, error) {
	if len(raw) > MaxReportSize {
		return nil, fmt.Errorf("device report: %d bytes, over the limit of %d", len(raw), MaxReportSize)
	}
	r, err := parse(bytes.Clone(raw))
	if err != nil {
		return nil, fmt.Errorf("device report: %w", err)
	}
	return r, nil
}

func parse(raw []byte) (*Report, error) {
	r, in := new(Report), cursor{rest: raw}
	if string(in.bytes(len(requestHeader))) != requestHeader {
		return nil, errors.New("does not start with an SPDM 1.1 request for all signed measurements")
	}
	r.Nonce = in.bytes(nonceSize)
	in.bytes(1) // slot
	header := in.bytes(len(responseHeader))
	in.bytes(2) // parameters
	count := in.number(1)
	blocks := in.bytes(in.number(3))
	in.bytes(nonceSize) // the device's own nonce
	opaque := in.bytes(in.number(2))
	r.signed = raw[:len(raw)-len(in.rest)]
	r.signature = in.bytes(signatureSize)
	switch {
	case in.short:
		return nil, fmt.Errorf("cut short at %d bytes", len(raw))
	case string(header) != responseHeader:
		return nil, fmt.Errorf("response starts with %x, not with SPDM 1.1 measurements", header)
	case len(in.rest) > 0:
		return nil, fmt.Errorf("stray bytes after the signature: %d", len(in.rest))
	}
	var err error
	if r.Measurements, err = parseBlocks(blocks); err != nil {
		return nil, err
	}
	if len(r.Measurements) != count {
		return nil, fmt.Errorf("announces %d measurement blocks and holds %d", count, len(r.Measurements))
	}
	if err := r.readOpaque(opaque); err != nil {
		return nil, fmt.Errorf("opaque data: %w", err)
	}
	return r, nil
}

// parseBlocks reads a run of: number (1), specification (1), size (2), value
// type (1), value size (2), value.
func parseBlocks(data []byte) (map[uint32][]byte, error) {
	values := make(map[uint32][]byte, 64)
	for in := (cursor{rest: data}); len(in.rest) > 0; {
		number, specification := in.number(1), in.number(1)
		body := cursor{rest: in.bytes(in.number(2))}
		body.bytes(1) // value type
		value := body.bytes(body.number(2))
		index := uint32(number - 1)
		switch _, repeated := values[index]; {
		case body.short || len(body.rest) > 0:
			return nil, fmt.Errorf("measurement block %d: its sizes disagree", number)
		case specification != dmtfBlock:
			return nil, fmt.Errorf("measurement block %d: unknown specification %d", number, specification)
		case number == 0:
			return nil, errors.New("measurement block 0: blocks are numbered from 1")
		case repeated:
			return nil, fmt.Errorf("measurement block %d appears twice", number)
		}
		values[index] = value
	}
	return values, nil
}

// A cursor consumes bytes. Past their end it yields nothing and sets short.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) bytes(n int) []byte {
	if n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

// number reads a little-endian integer of up to three bytes.
func (c *cursor) number(size int) int {
	var b [4]byte
	copy(b[:], c.bytes(size))
	return int(binary.LittleEndian.Uint32(b[:]))
}
