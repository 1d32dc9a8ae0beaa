// Package bench runs Ferrule and Kafka Connect side by side on one real broker, and prints the table of
// docs/performance.md, which explains each row. It is all in test files, with the build tag "real", for Linux.
package bench
