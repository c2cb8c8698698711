package cache

import "errors"

var errMount = errors.New("something is mounted there")

// child is a name in a directory.
type child struct {
	name  string
	inode uint64
	// plain is set if the child is known not to be a directory.
	plain bool
}

// info is what a scan needs to know about a file. Times are in Unix nanoseconds.
type info struct {
	inode, size       uint64
	bytes             int64
	mode, links       uint32
	modified, changed int64
	// read is when a regular file was last read, as far as the file system records that.
	read       int64
	dir, mount bool
}
