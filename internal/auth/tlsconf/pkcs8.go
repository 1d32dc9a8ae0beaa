package tlsconf

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"math/big"
	"slices"
	"unicode/utf16"

	"github.com/youmark/pkcs8"
)

const (
	oidPBES2        = "1.2.840.113549.1.5.13"
	oidSHA1And3DES  = "1.2.840.113549.1.12.1.3"
	maxKeyHashCount = 10_000_000
)

var errDamagedKey = errors.New("the encrypted private key is damaged")

// decryptKey decrypts an encrypted PKCS#8 key.
func decryptKey(der []byte, password string) (any, error) {
	var info struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return nil, errDamagedKey
	}
	if password == "" {
		return nil, ErrKeyPassword
	}
	switch info.Scheme.Algorithm.String() {
	case oidPBES2:
		return decryptPBES2(der, password)
	case oidSHA1And3DES:
		return decrypt3DES(info.Scheme.Parameters.FullBytes, info.Data, password)
	}
	return nil, errors.New("the private key's encryption is not supported; convert it with: openssl pkcs8 -topk8 -v2 aes256")
}

func decryptPBES2(der []byte, password string) (key any, err error) {
	// The library passes the file's IV and data to crypto/cipher, which panics if a length is wrong.
	defer func() {
		if recover() != nil {
			key, err = nil, errDamagedKey
		}
	}()
	key, err = pkcs8.ParsePKCS8PrivateKey(der, []byte(password))
	if err != nil && err.Error() == "pkcs8: incorrect password" {
		err = ErrKeyPassword
	}
	return key, err
}

// decrypt3DES undoes "openssl pkcs8 -v1 PBE-SHA1-3DES", a scheme that Java
// reads and the PKCS#8 library does not.
func decrypt3DES(parameters, data []byte, password string) (any, error) {
	var p struct {
		Salt       []byte
		Iterations int
	}
	_, err := asn1.Unmarshal(parameters, &p)
	if err != nil || len(p.Salt) == 0 || p.Iterations > maxKeyHashCount || len(data)%des.BlockSize != 0 {
		return nil, errDamagedKey
	}
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(derive(forKey, password, p.Salt, p.Iterations, 3*des.BlockSize))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, derive(forIV, password, p.Salt, p.Iterations, des.BlockSize)).CryptBlocks(plain, data)
	key, err := x509.ParsePKCS8PrivateKey(plain) // This ignores the padding after the key.
	if err != nil {
		return nil, ErrKeyPassword
	}
	return key, nil
}

// derive is the key derivation of RFC 7292, appendix B.2, with SHA-1.
func derive(purpose byte, password string, salt []byte, iterations, size int) []byte {
	const v = sha1.BlockSize
	fill := func(b []byte) []byte { // repeats b up to a whole number of blocks
		n := (len(b) + v - 1) / v * v
		return bytes.Repeat(b, n/len(b)+1)[:n]
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		wide = binary.BigEndian.AppendUint16(wide, unit)
	}
	input := slices.Concat(fill([]byte{purpose}), fill(salt), fill(wide))

	var out []byte
	for len(out) < size {
		sum := sha1.Sum(input)
		for range iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		out = append(out, sum[:]...)

		step := new(big.Int).SetBytes(fill(sum[:]))
		step.Add(step, big.NewInt(1))
		for block := range slices.Chunk(input[v:], v) {
			n := new(big.Int).SetBytes(block)
			n.Add(n, step).SetBit(n, 8*v, 0).FillBytes(block)
		}
	}
	return out[:size]
}
