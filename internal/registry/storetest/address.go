package storetest

import (
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Servers get ports below those that Kubernetes gives to Services and the kernel to clients. A program may need seconds to
// listen on its port, and an outgoing connection could take it meanwhile.
const firstPort, lastPort = 12000, 29999

// reserved holds a UDP socket for each TCP port that this process has chosen, which tells other test processes to pass it by.
var reserved struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreeAddress returns a loopback port that nothing listens on, and that no other test is given while this process lives.
func FreeAddress(t testing.TB) string {
	t.Helper()
	reserved.Lock()
	defer reserved.Unlock()
	var config net.ListenConfig
	for port := firstPort; ; port++ {
		require.LessOrEqual(t, port, lastPort, "no port is free")
		address := fmt.Sprint("127.0.0.1:", port)
		socket, err := config.ListenPacket(t.Context(), "udp", address)
		if err != nil {
			continue
		}
		reserved.sockets = append(reserved.sockets, socket)
		listener, err := config.Listen(t.Context(), "tcp", address)
		if err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
}
