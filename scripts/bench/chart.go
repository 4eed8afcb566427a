//go:build linux

package main

import (
	"fmt"
	"strings"
)

type bar struct {
	label string
	value float64
	ours  bool
}

// chart draws bars as an SVG that reads on a light page and on a dark one.
func chart(title string, bars ...bar) string {
	const left, width, row = 230, 400, 34
	var (
		b       strings.Builder
		largest float64
	)
	for _, bar := range bars {
		largest = max(largest, bar.value)
	}
	height := 56 + row*len(bars)
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" width="720" height="%d" font-family="sans-serif" font-size="14" fill="#1f2328" role="img">
<title>%s</title><rect width="720" height="%[1]d" rx="6" fill="#fff"/><text x="16" y="28" font-weight="bold">%[2]s</text>
`, height, title)
	for i, bar := range bars {
		y, w, colour := 46+row*i, max(1, width*bar.value/largest), "#9aa4ae"
		if bar.ours {
			colour = "#1f6f5c"
		}
		fmt.Fprintf(&b, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="22" fill="%s"/><text x="%.0f" y="%[2]d">%.0[9]f</text>`+"\n",
			left-10, y+16, bar.label, left, y, w, colour, left+w+8, bar.value)
	}
	return b.String() + "</svg>\n"
}
