// Package franz runs the integration tests that ship in franz-go's module against the bundled broker. It
// needs the interop tag.
package franz
