package cli

import (
	"os"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/internal/registry"
)

// readRefs reads the image references in the files that --keep-from names.
func (s *session) readRefs(files []string) (all []string, err error) {
	for _, name := range files {
		refs, err := s.readRefsFrom(name)
		if err != nil {
			return nil, err
		}
		if len(refs) == 0 {
			return nil, api.BadInput("--keep-from %s lists no image, which may mean that its export failed; "+
				"if there is nothing to keep, leave the flag out", name)
		}
		all = append(all, refs...)
	}
	return all, nil
}

func (s *session) readRefsFrom(name string) ([]string, error) {
	in := s.in
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, api.BadInput("--keep-from %s: %v", name, err)
		}
		defer file.Close()
		in = file
	}
	return registry.ReadRefs("--keep-from "+name, in)
}
