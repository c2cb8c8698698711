package storetest

import "errors"

// Through returns a Backend that pushes and pulls by reading and writing the files that the registry would. It has no
// catalog.
func Through(get func(name string) ([]byte, error), put func(name string, content []byte) error) Backend {
	return uncataloged{direct{fileFuncs{get, put}}}
}

type fileFuncs struct {
	read  func(name string) ([]byte, error)
	write func(name string, content []byte) error
}

func (f fileFuncs) get(name string) ([]byte, error)       { return f.read(name) }
func (f fileFuncs) put(name string, content []byte) error { return f.write(name, content) }

type uncataloged struct{ direct }

func (uncataloged) Catalog() ([]string, error) { return nil, errors.ErrUnsupported }
