package redact

import (
	"encoding/base64"
	"encoding/json"
	"math/bits"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// The lengths of what is searched for. A longer value is found by its parts, so the work grows only with the text.
const (
	// minNeedle is the length below which a value is too little to matter, unless it follows its name.
	minNeedle = 4
	// shortPart is the least part of a credential that is found wherever it was cut.
	shortPart = 8
	// longPart is the same for any other value.
	longPart = 32
	// maxNeedle fits the bits of index.lengths.
	maxNeedle = 63
	// minToken is the length from which a program may log the start of a credential.
	minToken = 16
)

// needle says when a string that was found counts, and how much of it is hidden.
type needle struct {
	// keep is the length of a label at its start, which stays.
	keep uint8
	// These ask that no letter or digit comes directly before, and directly after.
	startsWord, endsWord bool
}

type index struct {
	needles map[string]needle
	// lengths has a bit for the length of each needle, by the needle's first bytes.
	lengths map[prefix]uint64
}

type prefix [minNeedle]byte

func prefixOf(text string) prefix { return prefix{text[0], text[1], text[2], text[3]} }

func newIndex(size int) *index {
	return &index{needles: make(map[string]needle, size), lengths: make(map[prefix]uint64, size)}
}

func (s *Secrets) buildIndexes() {
	if s.always != nil {
		return
	}
	// Each byte of a value gives about two needles. A map that has to grow would take most of the time.
	s.always, s.cited = newIndex(2*min(s.bytes, maxBytes)), newIndex(0)
	for v := range s.values {
		switch {
		case v.class == credential:
			s.always.addCredential(v.text)
		case s.public[v.text]:
		case v.class == private:
			s.always.addWhole(v.text)
		case v.class == whole:
			s.cited.addWhole(v.text)
		default:
			s.always.addAssigned(v.label, v.text)
		}
	}
}

func (x *index) add(text string, n needle) {
	if len(text) < minNeedle || len(text) > maxNeedle {
		return
	}
	if old, ok := x.needles[text]; ok {
		n = needle{min(n.keep, old.keep), n.startsWord && old.startsWord, n.endsWord && old.endsWord}
	}
	x.needles[text] = n
	x.lengths[prefixOf(text)] |= 1 << len(text)
}

// assignments is what shells, YAML, JSON and Go put between a name and its value.
var assignments = []string{`=`, `="`, `=\"`, `:`, `: `, `","value":"`, `\",\"value\":\"`, ` value:`}

func (x *index) addAssigned(name, text string) {
	for _, form := range spellings(text) {
		for _, between := range assignments {
			x.add(name+between+form, needle{keep: uint8(len(name + between)), startsWord: true, endsWord: true})
		}
	}
}

func (x *index) addWhole(text string) {
	for _, form := range spellings(text) {
		size := min(len(form), longPart)
		n := needle{startsWord: isWord(form) || isNumber(form), endsWord: isWord(form) || size < shortPart}
		for i := 0; i+size <= len(form); i++ {
			x.add(form[i:i+size], n)
		}
	}
	// A value may be encoded with its neighbours, and so start at any of the three places in a group.
	x.add(base64.RawStdEncoding.EncodeToString([]byte(text)), needle{startsWord: true, endsWord: true})
	for offset := range min(3, len(text)) {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(text[offset:]))
		for i := 0; i+shortPart <= len(encoded); i += 4 {
			x.add(encoded[i:i+shortPart], needle{})
		}
		if len(encoded) > shortPart {
			x.add(encoded[len(encoded)-shortPart:], needle{})
		}
	}
}

// addCredential leaves out the parts that are ordinary words. A password with "rancher" in it must not hide that word.
func (x *index) addCredential(text string) {
	x.addWhole(text)
	for _, form := range spellings(text) {
		ends := ordinaryUntil(form)
		for i := 0; i+shortPart <= len(form); i++ {
			if i+shortPart > ends[i] {
				x.add(form[i:i+shortPart], needle{})
			}
		}
	}
	if len(text) < minToken {
		return
	}
	for size := minNeedle; size < shortPart && inWord(text[size-1]); size++ {
		if !isWord(text[:size]) && size > ordinaryUntil(text[:shortPart])[0] {
			x.add(text[:size], needle{startsWord: isNumber(text[:size]), endsWord: true})
		}
	}
}

// spellings is a value as it is, and as loggers, JSON, URLs and Remora's own messages write it.
func spellings(text string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	encoded, _ := json.Marshal(text) // A string always encodes.
	inGo, inJSON := inner(strconv.Quote(text)), inner(string(encoded))
	oneLine := strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
	forms := []string{
		text, oneLine, inGo, inJSON, inner(strconv.Quote(inGo)), inner(strconv.Quote(inJSON)), url.QueryEscape(text), url.PathEscape(text),
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}

// hide looks for values and shapes in the same text, since hiding a value can break a shape, and hiding a shape can split a value.
func hide(text string, indexes ...*index) string {
	found := findShapes(text)
	for _, x := range indexes {
		found = append(found, x.find(text)...)
	}
	return replace(text, found)
}

func (x *index) find(text string) (found []span) {
	for i := 0; i+minNeedle <= len(text) && len(x.needles) > 0; i++ {
		for lengths := x.lengths[prefixOf(text[i:])]; lengths != 0; lengths &= lengths - 1 {
			end := i + bits.TrailingZeros64(lengths)
			if end > len(text) {
				break
			}
			n, ok := x.needles[text[i:end]]
			if !ok || n.startsWord && joined(text, i) || n.endsWord && joined(text, end) {
				continue
			}
			start := i + int(n.keep)
			if last := len(found) - 1; last >= 0 && found[last].from <= start && start <= found[last].to {
				found[last].to = max(found[last].to, end)
			} else {
				found = append(found, span{start, end})
			}
		}
	}
	return found
}

// joined reports whether a place is inside a word. The letter of an escape, as in \n, is no part of a word.
func joined(text string, at int) bool {
	return at > 0 && at < len(text) && inWord(text[at-1]) && inWord(text[at]) && (at < 2 || text[at-2] != '\\')
}

func inWord(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// span is the bytes of a text that are to be hidden.
type span struct{ from, to int }

// replace puts one mark for spans that touch.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var out strings.Builder
	done := 0
	for i, s := range spans {
		if i == 0 || s.from > done {
			out.WriteString(text[done:s.from] + Hidden)
		}
		done = max(done, s.to)
	}
	return strings.ToValidUTF8(out.String()+text[done:], "")
}
