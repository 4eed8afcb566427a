package measure

import (
	"crypto/sha512"
	"encoding/hex"
	"fmt"

	"github.com/muster-log/muster/client/evidence/tdx"
	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

func registerName(i int) string { return [...]string{"mrtd", "rtmr0", "rtmr1", "rtmr2", "rtmr3"}[i] }

// TDX returns the launch of a TDX guest with these 48-byte registers. [Replay]
// gives the last four from an event log.
func TDX(mrtd []byte, rtmr [4][]byte) (*proto.Launch, error) {
	var text [5]string
	for i, r := range append([][]byte{mrtd}, rtmr[:]...) {
		if len(r) != sha512.Size384 {
			return nil, fmt.Errorf("%s has %d bytes, want %d", registerName(i), len(r), sha512.Size384)
		}
		text[i] = hex.EncodeToString(r)
	}
	return &proto.Launch{
		Digest: fmt.Sprintf("tdx:%x", tdx.Launch(mrtd, rtmr)),
		Tdx:    &proto.TdxInputs{Mrtd: text[0], Rtmr0: text[1], Rtmr1: text[2], Rtmr2: text[3], Rtmr3: text[4]},
	}, nil
}

// TDXQuote returns the launch that a quote claims, in binary, hex or base64. It
// checks no signature, so the quote should come from a guest that the caller ran.
func TDXQuote(quote []byte) (*proto.Launch, error) {
	q, err := tdx.Parse(input.Binary(quote))
	if err != nil {
		return nil, err
	}
	return TDX(q.MRTD, q.RTMR)
}

func tdxInputs(in *proto.TdxInputs) (*proto.Launch, error) {
	var registers [5][]byte
	for i, text := range []string{in.Mrtd, in.Rtmr0, in.Rtmr1, in.Rtmr2, in.Rtmr3} {
		var err error
		if registers[i], err = input.Hex(text); err != nil {
			return nil, fmt.Errorf("%s: %w", registerName(i), err)
		}
	}
	return TDX(registers[0], [4][]byte(registers[1:]))
}
