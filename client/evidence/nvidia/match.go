package nvidia

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-log/muster/proto"
)

// A GPU measures the firmware of its first video decoder, NVDEC0, at one index,
// and only if that decoder is enabled.
const (
	decoderIndex    = 35
	decoderEnabled  = "\xaa"
	decoderDisabled = "\x55"
)

// RIMs returns the subjects of the RIMs that the device must match, like
// "rim:GH100/550.90.07": a GPU's driver and then its VBIOS, or a switch's BIOS.
func (id *Identity) RIMs() []string {
	firmware := proto.RimSubject(id.Product, id.FirmwareVersion)
	if id.Switch {
		return []string{firmware}
	}
	return []string{proto.RimSubject(id.Product, id.DriverVersion), firmware}
}

// Match compares the device's measurements with one RIM for each subject of
// [Identity.RIMs], in that order. No index may be active in two of them.
func (d *Device) Match(rims ...*proto.Rim) error {
	var given []string
	for _, rim := range rims {
		given = append(given, proto.RimSubject(rim.GetProduct(), rim.GetVersion()))
	}
	if need := d.RIMs(); !slices.Equal(given, need) {
		return fmt.Errorf("the device needs %q, not %q", need, given)
	}
	owners := map[uint32]*proto.Rim{}
	for _, rim := range rims {
		for _, v := range rim.GetValues() {
			if other := owners[v.GetIndex()]; other != nil {
				return rimErrorf(rim, "index %d is also active in %s/%s", v.GetIndex(), other.GetProduct(), other.GetVersion())
			}
			owners[v.GetIndex()] = rim
		}
		if err := d.MatchOne(rim); err != nil {
			return err
		}
	}
	return nil
}

// MatchOne compares the measurements with one of the RIMs that the device
// needs. It serves to choose among several RIMs of one version, and does not
// replace [Device.Match].
func (d *Device) MatchOne(rim *proto.Rim) error {
	if need := d.RIMs(); !slices.Contains(need, proto.RimSubject(rim.GetProduct(), rim.GetVersion())) {
		return rimErrorf(rim, "the device needs %s", strings.Join(need, " and "))
	}
	if len(rim.GetValues()) == 0 {
		return rimErrorf(rim, "has no active value")
	}
	for _, v := range rim.GetValues() {
		index := v.GetIndex()
		if index == decoderIndex && !d.Switch {
			if string(d.decoder) == decoderDisabled {
				continue
			}
			if string(d.decoder) != decoderEnabled {
				return rimErrorf(rim, "index %d depends on NVDEC0, whose state the report does not give", index)
			}
		}
		measured, ok := d.Measurements[index]
		if !ok {
			return rimErrorf(rim, "index %d is missing from the report", index)
		}
		text := hex.AppendEncode(make([]byte, 0, 128), measured) // on the stack
		if !slices.ContainsFunc(v.GetAlternatives(), func(a string) bool { return a == string(text) }) {
			return rimErrorf(rim, "index %d matches none of %d values", index, len(v.GetAlternatives()))
		}
	}
	return nil
}

func rimErrorf(rim *proto.Rim, format string, args ...any) error {
	return fmt.Errorf("rim %s/%s: %s", rim.GetProduct(), rim.GetVersion(), fmt.Sprintf(format, args...))
}
