package configfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/magiconair/properties"
)

// surrogates matches Java's escape for a character beyond U+FFFF, which the library would read as two invalid halves.
var surrogates = regexp.MustCompile(`\\\\|\\u([dD][89abAB][0-9a-fA-F]{2})\\u([dD][c-fC-F][0-9a-fA-F]{2})`)

// ownSetting matches a line that looks like a new setting, rather than the continuation of a list or of
// sasl.jaas.config.
var ownSetting = regexp.MustCompile(`^[\w.$-]+\s*=\s*([^"\s]|$)`)

// parseProperties passes the library one entry at a time, because the library keeps no line numbers.
func (f *File) parseProperties(text string) error {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number := i + 1
		entry := strings.TrimLeft(lines[i], " \t\f")
		if entry == "" || entry[0] == '#' || entry[0] == '!' {
			continue
		}
		// Java would end the entry if a space follows the backslash. That space is invisible and rarely intended, so it
		// is ignored.
		for continues(entry) {
			if !strings.HasSuffix(entry, `\`) && i+1 < len(lines) && ownSetting.MatchString(lines[i+1]) {
				return fmt.Errorf("line %d ends in a backslash and a space, so it is not clear whether the next line continues it; remove the space, or the backslash", i+1)
			}
			entry = strings.TrimSuffix(strings.TrimRight(entry, " \t"), `\`)
			i++
			if i == len(lines) {
				break
			}
			entry += strings.TrimLeft(lines[i], " \t\f")
		}
		parsed, err := loader.LoadBytes([]byte(surrogates.ReplaceAllStringFunc(entry, joinSurrogates)))
		if err != nil {
			// The library's error may quote a secret.
			return fmt.Errorf(`line %d is not name=value, or has a \u that four hex digits do not follow; write a backslash as \\`, number)
		}
		for name, value := range parsed.Map() {
			f.set(name, value, number)
		}
	}
	return nil
}

func continues(line string) bool {
	line = strings.TrimRight(line, " \t")
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

func joinSurrogates(escape string) string {
	if escape == `\\` {
		return escape
	}
	high, _ := strconv.ParseUint(escape[2:6], 16, 16) // The pattern matches only hex digits.
	low, _ := strconv.ParseUint(escape[8:], 16, 16)
	return string(utf16.DecodeRune(rune(high), rune(low)))
}
