package nvidia

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

const (
	// MaxJSONSize is the largest input of [ParseJSON], in bytes. A device takes
	// about 12 KiB.
	MaxJSONSize = 4 << 20
	// MaxJSONDevices is the most devices that such an input may list.
	MaxJSONDevices = 128
)

// ParseJSON reads the evidence that NVIDIA's tools print: an array with an
// object for each device, bare or as the "evidences" of an object. It drops the
// unsigned fields, such as "nonce" and "arch", and trusts nothing.
func ParseJSON(data []byte) ([]*proto.DeviceEvidence, error) {
	devices, err := parseJSON(data)
	if err != nil {
		return nil, fmt.Errorf("device evidence: %w", err)
	}
	return devices, nil
}

func parseJSON(data []byte) ([]*proto.DeviceEvidence, error) {
	if len(data) > MaxJSONSize {
		return nil, fmt.Errorf("%d bytes, over the limit of %d", len(data), MaxJSONSize)
	}
	var doc struct {
		Evidences []json.RawMessage `json:"evidences"`
		Code      int               `json:"result_code"`
		Message   string            `json:"result_message"`
	}
	var into any = &doc
	if data = bytes.TrimSpace(input.Text(data)); bytes.HasPrefix(data, []byte("[")) {
		into = &doc.Evidences
	}
	switch err := json.Unmarshal(data, into); {
	case err != nil:
		return nil, fmt.Errorf("not NVIDIA's JSON: %w", err)
	case doc.Code != 0:
		return nil, fmt.Errorf("its collection failed with code %d: %.200q", doc.Code, doc.Message)
	case len(doc.Evidences) == 0:
		return nil, errors.New(`lists no device: want an array, bare or under "evidences"`)
	case len(doc.Evidences) > MaxJSONDevices:
		return nil, fmt.Errorf("%d devices, over the limit of %d", len(doc.Evidences), MaxJSONDevices)
	}
	devices := make([]*proto.DeviceEvidence, len(doc.Evidences))
	for i, object := range doc.Evidences {
		var err error
		if devices[i], err = parseJSONDevice(object); err != nil {
			return nil, fmt.Errorf("device %d: %w", i, err)
		}
	}
	return devices, nil
}

func parseJSONDevice(object []byte) (*proto.DeviceEvidence, error) {
	var d struct {
		Evidence    string `json:"evidence"`
		Certificate string `json:"certificate"`
	}
	if err := json.Unmarshal(object, &d); err != nil {
		return nil, err
	}
	if d.Evidence == "" {
		return nil, errors.New(`has no "evidence"`)
	}
	certs, err := input.Certificates([]byte(d.Certificate))
	if err != nil {
		return nil, fmt.Errorf(`"certificate": %w`, err)
	}
	return &proto.DeviceEvidence{Report: input.Binary([]byte(d.Evidence)), Certificates: certs}, nil
}
