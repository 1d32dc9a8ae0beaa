package abi_test

import (
	"math/big"
	"strconv"
	"testing"

	"github.com/ferrule-connect/ferrule/abi"
)

// A DECIMAL(38,18) holds 999.97 as 21 digits. It must still equal the 999.97 of a setting.
func TestADecimalIsReadAsTheNearestFloat(t *testing.T) {
	for _, scale := range []int64{2, 18, 30, 400} {
		for cents := int64(-100_000); cents <= 100_000; cents += 97 {
			unscaled := new(big.Int).Exp(big.NewInt(10), big.NewInt(scale-2), nil)
			unscaled.Mul(unscaled, big.NewInt(cents))
			size := unscaled.BitLen()/8 + 1
			unscaled.Mod(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
			var b abi.Builder
			b.Decimal(unscaled.FillBytes(make([]byte, size)), int32(scale))

			got, err := abi.Value(b).Number()
			if want := float64(cents) / 100; got != want || err != nil {
				t.Fatalf("%v at scale %d is read as %s, %v", want, scale, strconv.FormatFloat(got, 'g', -1, 64), err)
			}
		}
	}
}
