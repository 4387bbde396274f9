// A socket to one of the server's panels, which connects again when it is lost.

const RECONNECT_MS = 1000;

// `path` is asked anew each time, since it may hold a cursor.
export function follow(path, onNews) {
  const address = new URL(`/dashboard/live/${path()}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  const offline = document.getElementById("offline");
  socket.onopen = () => (offline.hidden = true);
  socket.onmessage = ({ data }) => onNews(JSON.parse(data));
  socket.onclose = () =>
    setTimeout(() => {
      offline.hidden = false;
      follow(path, onNews);
    }, RECONNECT_MS);
}
