package main

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/muster-log/muster/internal/input"
	"github.com/muster-log/muster/proto"
)

// durationFlag is a duration that may be given in days.
type durationFlag struct{ time.Duration }

func (f *durationFlag) Set(s string) (err error) {
	f.Duration, err = input.Duration(s)
	return err
}

func (f *durationFlag) String() string {
	if f.Duration == 0 {
		return ""
	}
	return input.FormatDuration(f.Duration)
}

func (*durationFlag) Type() string { return "DURATION" }

// timeFlag is an RFC 3339 time or a date.
type timeFlag struct{ time.Time }

func (f *timeFlag) Set(s string) (err error) {
	f.Time, err = input.Time(s)
	return err
}

func (f *timeFlag) String() string { return stamp(f.Time) }
func (*timeFlag) Type() string     { return "TIME" }

// hexBytes decodes the value of a flag that has one of a few sizes.
func hexBytes(flag, value string, sizes ...int) ([]byte, error) {
	var wanted []string
	b, err := input.Hex(value)
	for _, size := range sizes {
		if err == nil && len(b) == size {
			return b, nil
		}
		wanted = append(wanted, fmt.Sprint(2*size))
	}
	if value == "" {
		return nil, fmt.Errorf("--%s is needed: %s hex digits", flag, strings.Join(wanted, " or "))
	}
	return nil, fmt.Errorf("--%s: want %s hex digits, not the %d characters %.140q", flag, strings.Join(wanted, " or "), len(value), value)
}

func launchDigest(typed string) (string, error) {
	digest, err := proto.NormalizeSubject(typed)
	if err != nil || proto.TypeOf(digest) != proto.LaunchSubject {
		return "", fmt.Errorf("--launch: want snp: or tdx: and then 96 hex digits, not %.140q", typed)
	}
	return digest, nil
}

// signerID refuses what is no key id, since a filter that matches nothing looks like a quiet log.
func signerID(typed string) (string, error) {
	id := "sha256:" + strings.TrimPrefix(strings.ToLower(strings.TrimSpace(typed)), "sha256:")
	if !regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString(id) {
		return "", fmt.Errorf("--signer: want a key id, sha256: and 64 hex digits, not %q; \"muster inspect KEY\" prints one", typed)
	}
	return id, nil
}
