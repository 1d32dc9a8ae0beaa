//go:build !wasip1

package guest

import (
	"os"

	"github.com/ferrule-connect/ferrule/abi"
)

// hostLog stands in for the host when a plugin's own tests run natively.
func hostLog(_ uint32, message string) { _, _ = os.Stderr.WriteString(message + "\n") }

// hostNotice does the same for notices.
func hostNotice(_ uint32, message string) {
	if message != "" {
		hostLog(0, message)
	}
}

func hostCountNotice(uint32) {}

// hostLookup finds no key.
func hostLookup(_ string, _, answer []byte) int {
	return copy(answer, []byte{byte(abi.LookupAnswered), byte(abi.KindNull)})
}
