package nvidia

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
)

// The two TCG DICE extensions in which a BROM records the firmware it started.
const (
	oidCompositeID = "2.23.133.5.4.1"   // Hopper and switches
	oidTCBInfo     = "2.23.133.5.4.1.1" // Blackwell
)

type fwid struct {
	Hash   asn1.ObjectIdentifier
	Digest []byte
}

// checkFWID ties the firmware that the report names to the one that was given
// the signing key.
func (r *Report) checkFWID(leaf *x509.Certificate) error {
	if r.FWID == nil {
		return nil
	}
	certified, err := leafFWID(leaf)
	if err != nil {
		return fmt.Errorf("the leaf certificate's FWID: %w", err)
	}
	if !bytes.Equal(r.FWID, certified) {
		return fmt.Errorf("the report's FWID %.48x is not the leaf certificate's %.48x", r.FWID, certified)
	}
	return nil
}

func leafFWID(leaf *x509.Certificate) ([]byte, error) {
	for _, ext := range leaf.Extensions {
		switch ext.Id.String() {
		case oidCompositeID:
			var id struct {
				Version int
				Key     asn1.RawValue
				FWID    fwid
			}
			_, err := asn1.Unmarshal(ext.Value, &id)
			return id.FWID.Digest, err
		case oidTCBInfo:
			return firstFWID(ext.Value)
		}
	}
	return nil, errors.New("no DICE extension holds one")
}

// firstFWID reads a DICE TcbInfo, whose field [6] lists FWIDs.
func firstFWID(tcbInfo []byte) ([]byte, error) {
	var fields []asn1.RawValue
	if _, err := asn1.Unmarshal(tcbInfo, &fields); err != nil {
		return nil, err
	}
	for _, f := range fields {
		if f.Class == asn1.ClassContextSpecific && f.Tag == 6 {
			var first fwid
			_, err := asn1.Unmarshal(f.Bytes, &first)
			return first.Digest, err
		}
	}
	return nil, errors.New("its TcbInfo lists none")
}
