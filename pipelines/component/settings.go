package component

import "github.com/millrace/millrace/internal/bytesize"

// Settings is a pointer to a struct that a block of a pipeline file is decoded into. The values
// that it holds beforehand are the defaults; an attribute set to null keeps its default.
//
// Each field tagged `hcl:"name"` or `hcl:"name,required"` is an attribute, and the fields of an
// embedded struct count as the outer struct's. A field is a string, a bool, an integer, a
// time.Duration, a Size, a Path, a type whose pointer is an encoding.TextUnmarshaler, or a pointer
// to, slice of or string-keyed map of these. A Text, Int, Bool, PathText or map[string]Text may
// depend on the event. Further tags limit the value:
//
//	oneof:"rename,delete,keep"   one of these words, in any letter case; stored as spelt here
//	min:"1KiB" max:"1GiB"        bounds of a number, size or duration
//
// A pointer to a struct, tagged `hcl:"name,block"`, is a nested block, and stays nil without one.
// If the struct has a method SetDefaults(), that is called first. A map from names to such pointers
// holds blocks that each have a name; a Checker reaches into one as "listener.NAME.listen".
type Settings interface {
	// Check reports what the tags can't express. It writes nothing and binds no port. It also runs
	// when other attributes were wrong, and those then hold their defaults.
	Check(Checker)
}

// Checker collects the problems of one block. An empty attribute name means the block itself, and
// "tls.cert_file" an attribute of a nested block.
type Checker interface {
	Errorf(attribute, format string, args ...any)
	Warnf(attribute, format string, args ...any)
	// Unknown reports that value is no known thing of its kind, and suggests the nearest that is.
	Unknown(attribute, kind, value string, known []string)
	// Claim reports an error when another block has claimed the same resource, such as a folder.
	// A resource that ends in "/" includes all that begin with it. One that is a port ends in ":" and its number.
	Claim(attribute, resource string)
	// HasBroker reports whether the pipeline has a broker block.
	HasBroker() bool
}

// Type describes one type of source, interceptor, channel or sink, such as "spooldir".
type Type[C any] struct {
	Name string
	// Settings returns new settings that hold the defaults.
	Settings func() Opener[C]
}

// Opener is the settings of a component, which can make that component.
type Opener[C any] interface {
	Settings
	// Open is called only when the whole pipeline has passed its checks.
	Open(Env) (C, error)
}

// Keeper is the Opener of a channel or sink type whose events outlive the process.
type Keeper interface {
	// Undelivered counts the batches left by the block that had this StateDir. It changes nothing.
	Undelivered(stateDir string) (uint64, error)
}

// Ephemeral is the Opener of a source type that can't read its input again, so that only a
// Keeper's channel carries its events through a crash.
type Ephemeral interface {
	// CannotReplay only marks the type, and is never called.
	CannotReplay()
}

// Size is a number of bytes, written as "64MiB".
type Size int64

// UnmarshalText reads a size with or without a unit.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := bytesize.Parse(string(text))
	*s = Size(bytes)
	return err
}

// String returns the size as a pipeline file would give it.
func (s Size) String() string { return bytesize.Format(int64(s)) }

// Path is an absolute path, or empty when unset. A relative one in a pipeline file starts at that
// file's folder.
type Path string
