package main

import (
	"fmt"
	"os"
	"strings"
)

const (
	width      = 100
	labelWidth = 14
)

// A style is the parameter of a terminal's escape sequence.
type style string

const (
	plain  style = "0"
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

func (s style) of(text string) string {
	if out, err := os.Stdout.Stat(); err != nil || out.Mode()&os.ModeCharDevice == 0 || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func heading(text string) { fmt.Printf("\n\n%s\n", bold.of(text)) }

func paragraph(text string) { fmt.Printf("\n%s\n", strings.Join(wrap(text, width), "\n")) }

// row prints a label, and beside it each text on a line of its own.
func row(s style, label string, texts ...string) {
	for _, text := range texts {
		for _, line := range wrap(text, width-labelWidth-2) {
			fmt.Printf("  %s%s\n", s.of(fmt.Sprintf("%-*s", labelWidth, label)), line)
			label = ""
		}
	}
}

func wrap(text string, limit int) (lines []string) {
	for len(text) > limit {
		space := strings.LastIndexByte(text[:limit+1], ' ')
		if space < 0 {
			break
		}
		lines, text = append(lines, text[:space]), text[space+1:]
	}
	return append(lines, text)
}
