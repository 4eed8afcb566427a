package input

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

const day = 24 * time.Hour

var withDays = regexp.MustCompile(`^([0-9.]+)d([0-9].*)?$`)

// Duration parses a Go duration that may start with days: 90d, 1d12h, 45m. It
// refuses a negative one.
func Duration(s string) (time.Duration, error) {
	var days time.Duration
	text := strings.ToLower(squeeze(s))
	if m := withDays.FindStringSubmatch(text); m != nil {
		hours, err := time.ParseDuration(m[1] + "h")
		if err == nil && hours <= 36500*time.Hour {
			days, text = 24*hours, "0s"+m[2]
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || days+d < 0 {
		return 0, fmt.Errorf("want a duration with its unit, such as 90d, 12h or 30m, not %.40q", s)
	}
	return days + d, nil
}

// FormatDuration writes a duration as people do, in a form that [Duration] reads.
func FormatDuration(d time.Duration) string {
	switch {
	case d > 0 && d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	case d > 2*day:
		return fmt.Sprintf("%dd%s", d/day, FormatDuration(d%day))
	case d > 0 && d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d > 0 && d%time.Minute == 0:
		return strings.TrimSuffix(d.String(), "0s")
	}
	return d.String()
}

// Time parses an RFC 3339 time, or a date as its first instant in UTC.
func Time(s string) (time.Time, error) {
	text := strings.ToUpper(strings.Replace(strings.TrimSpace(s), " ", "T", 1))
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("want a time with its zone, such as 2030-01-02T15:04:05Z, or a date such as 2030-01-02, not %.40q", s)
}
