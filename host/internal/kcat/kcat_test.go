package kcat

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

// What try prints can be fed to it again.
func TestABareValueIsNoTombstone(t *testing.T) {
	for text, fine := range map[string]bool{
		`{}`: true, `{"topic":"t"}`: true, `{"broker":1,"tstype":"create","key":null,"payload":null}`: true, `{"broker":1,"payload":"x"}`: true,
		`{"orderId":"A-1"}`: false, `{"topic":"t","value":"x"}`: false,
	} {
		if _, err := Parse([]byte(text), abi.Record{}); (err == nil) != fine {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"topic":"t","partition":1,"offset":2,"ts":3,"key":null,"payload":"{}","headers":["a","1","b",null]}`))
	f.Add([]byte(`{"key_base64":"/w==","payload":"","headers":["a",null],"headers_base64":["/w=="]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		reprint := func(text []byte) ([]byte, error) {
			item, err := Parse(text, abi.Record{Topic: "default"})
			if err != nil {
				return nil, err
			}
			return json.Marshal(Format(&item))
		}
		if first, err := reprint(text); err == nil {
			if second, err := reprint(first); !bytes.Equal(first, second) {
				t.Errorf("%s became %s (%v)", first, second, err)
			}
		}
	})
}
