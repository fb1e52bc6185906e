/* Every way to learn an address, read through MinGW's own headers: names ADDRESS NAME. */
#include <winsock2.h>

#include <ws2tcpip.h>
#include <iphlpapi.h>
#include <nspapi.h>

#include "common.h"

static union {
    char bytes[8192];
    IP_ADAPTER_INFO info;
    IP_ADAPTER_ADDRESSES addresses;
    MIB_IPADDRTABLE table;
    INTERFACE_INFO interfaces[4];
    SOCKET_ADDRESS_LIST list;
    WSAPROTOCOL_INFOW protocols[8];
    PROTOCOL_INFOA old_protocols[8];
    struct hostent host;
} out;
static const char *own;

static int is(const struct sockaddr *address, const char *ip) {
    return address->sa_family == AF_INET && ((const struct sockaddr_in *)address)->sin_addr.s_addr == inet_addr(ip);
}

static int only_own(const struct hostent *host) {
    return host && host->h_length == 4 && *(u_long *)host->h_addr_list[0] == inet_addr(own) && !host->h_addr_list[1];
}

static void hosts(const char *expected) {
    char name[64], service[16];
    DWORD len = sizeof name;
    struct addrinfo *found, hints = {.ai_flags = AI_CANONNAME, .ai_socktype = SOCK_STREAM};
    ADDRINFOW *wide;
    u_long address = inet_addr(own), foreign = inet_addr("192.168.1.2");
    CHECK(gethostname(name, sizeof name) == 0 && only_own(gethostbyname(name)) && only_own(gethostbyname("")));
    CHECK(GetComputerNameA(name, &len) && only_own(gethostbyname(name)));
    CHECK(strcmp(gethostbyaddr((char *)&address, 4, AF_INET)->h_name, expected) == 0);
    CHECK(!gethostbyaddr((char *)&foreign, 4, AF_INET) && WSAGetLastError() == WSAHOST_NOT_FOUND);

    CHECK(getaddrinfo(expected, "http", &hints, &found) == 0 && is(found->ai_addr, own) && !found->ai_next);
    CHECK(strcmp(found->ai_canonname, expected) == 0 && found->ai_addrlen == 16);
    CHECK(getnameinfo(found->ai_addr, 16, name, sizeof name, service, sizeof service, 0) == 0);
    CHECK(strcmp(name, expected) == 0 && strcmp(service, "http") == 0);
    freeaddrinfo(found);
    CHECK(GetAddrInfoW(L"host.vlan", L"8035", NULL, &wide) == 0 && is(wide->ai_addr, "10.77.0.1"));
    FreeAddrInfoW(wide);

    struct servent *entry = getservbyname("doom", "udp");
    CHECK(entry && ntohs(entry->s_port) == 666 && strcmp(entry->s_proto, "udp") == 0);
    CHECK(getprotobyname("UDP")->p_proto == 17);

    MSG message;
    HWND window = CreateWindowA("Message", NULL, 0, 0, 0, 0, 0, HWND_MESSAGE, NULL, NULL, NULL);
    HANDLE task = WSAAsyncGetHostByName(window, WM_USER, expected, out.bytes, MAXGETHOSTSTRUCT);
    CHECK(GetMessageA(&message, window, WM_USER, WM_USER) && message.wParam == (WPARAM)task);
    CHECK(WSAGETASYNCERROR(message.lParam) == 0 && only_own(&out.host));
    WSAAsyncGetHostByName(window, WM_USER, "example.com", out.bytes, MAXGETHOSTSTRUCT);
    CHECK(GetMessageA(&message, window, WM_USER, WM_USER) && WSAGETASYNCERROR(message.lParam) == WSAHOST_NOT_FOUND);
}

static void sockets(void) {
    SOCKET s = socket(AF_INET, SOCK_DGRAM, 0);
    struct sockaddr_in address = at("10.77.0.9", 9);
    int size = sizeof address;
    DWORD len;
    CHECK(connect(s, SA(&address), size) == 0 && getsockname(s, SA(&address), &size) == 0 && is(SA(&address), own));
    CHECK(WSAIoctl(s, SIO_GET_INTERFACE_LIST, NULL, 0, &out, sizeof out, &len, NULL, NULL) == 0);
    CHECK(len == 2 * sizeof(INTERFACE_INFO) && is(&out.interfaces[0].iiAddress.Address, own));
    CHECK(is(&out.interfaces[0].iiNetmask.Address, "255.255.255.0") && out.interfaces[0].iiFlags & IFF_BROADCAST);
    CHECK(is(&out.interfaces[1].iiAddress.Address, "127.0.0.1"));
    CHECK(WSAIoctl(s, SIO_ADDRESS_LIST_QUERY, NULL, 0, &out, sizeof out, &len, NULL, NULL) == 0);
    CHECK(out.list.iAddressCount == 1 && is(out.list.Address[0].lpSockaddr, own));

    int wanted[] = {IPPROTO_UDP, 1000, 0};
    len = 0;
    FAILS(WSAEnumProtocolsW(wanted, NULL, &len), WSAENOBUFS);
    CHECK(len == 2 * sizeof(WSAPROTOCOL_INFOW) && WSAEnumProtocolsW(wanted, out.protocols, &len) == 2);
    CHECK(out.protocols[1].iAddressFamily == AF_IPX && wcscmp(out.protocols[1].szProtocol, L"IPX") == 0);
    CHECK(WSASocketW(-1, -1, -1, &out.protocols[1], 0, 0) != INVALID_SOCKET);
}

static void adapters(void) {
    ULONG len = 0;
    CHECK(GetAdaptersInfo(NULL, &len) == ERROR_BUFFER_OVERFLOW && len == sizeof out.info);
    CHECK(GetAdaptersInfo(&out.info, &len) == 0 && !out.info.Next && out.info.Type == MIB_IF_TYPE_ETHERNET);
    CHECK(strcmp(out.info.IpAddressList.IpAddress.String, own) == 0 && !out.info.IpAddressList.Next);
    CHECK(strcmp(out.info.IpAddressList.IpMask.String, "255.255.255.0") == 0);
    CHECK(strcmp(out.info.GatewayList.IpAddress.String, "0.0.0.0") == 0);

    len = sizeof out;
    CHECK(GetAdaptersAddresses(AF_UNSPEC, 0, NULL, &out.addresses, &len) == 0 && !out.addresses.Next);
    IP_ADAPTER_UNICAST_ADDRESS *unicast = out.addresses.FirstUnicastAddress;
    CHECK(out.addresses.Length == sizeof out.addresses && unicast->Length == sizeof *unicast);
    CHECK(is(unicast->Address.lpSockaddr, own) && !unicast->Next && unicast->OnLinkPrefixLength == 24);
    CHECK(out.addresses.OperStatus == IfOperStatusUp && out.addresses.ReceiveLinkSpeed == 100000000);
    CHECK(wcscmp(out.addresses.FriendlyName, L"vlan") == 0 && !out.addresses.FirstDnsServerAddress);

    CHECK(GetIpAddrTable(&out.table, &len, TRUE) == 0 && out.table.dwNumEntries == 1);
    CHECK(out.table.table[0].dwAddr == inet_addr(own) && out.table.table[0].dwMask == inet_addr("255.255.255.0"));
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    own = argv[1];
    start();
    hosts(argv[2]);
    sockets();
    adapters();
    return 0;
}
