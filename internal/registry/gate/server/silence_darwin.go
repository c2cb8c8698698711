package server

import (
	"net"
	"time"
)

// silence is the same for every connection, because macOS does not say when one last carried data.
func silence(*net.TCPConn) time.Duration { return 0 }
