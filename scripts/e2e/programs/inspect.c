/* Prints what a program can read of its surroundings: inspect COMMAND [ARGUMENTS]. It uses no Winsock. */
#include <windows.h>

#include <stdio.h>
#include <string.h>
#include <tlhelp32.h>
#include <winternl.h>

static void print_utf8(const WCHAR *text) {
    char bytes[4096] = "";
    WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
    printf("[%s]\n", bytes);
}

/* Prints [Network] Server, Name and Other from the INI file at `path`. */
static void print_settings(const char *path) {
    const WCHAR *keys[] = {L"Server", L"Name", L"Other"};
    WCHAR wide_path[MAX_PATH], value[256];
    MultiByteToWideChar(CP_ACP, 0, path, -1, wide_path, MAX_PATH);
    for (int i = 0; i < 3; i++) {
        GetPrivateProfileStringW(L"Network", keys[i], L"missing", value, 256, wide_path);
        print_utf8(value);
    }
}

/* Prints the command line of each process called `name`, as Task Manager reads it. */
static void print_command_lines(const char *name) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32 entry = {.dwSize = sizeof entry};
    for (BOOL found = Process32First(snapshot, &entry); found; found = Process32Next(snapshot, &entry)) {
        if (strcmp(entry.szExeFile, name)) continue;
        HANDLE process = OpenProcess(PROCESS_QUERY_INFORMATION | PROCESS_VM_READ, FALSE, entry.th32ProcessID);
        PROCESS_BASIC_INFORMATION information = {0};
        PEB block = {0};
        RTL_USER_PROCESS_PARAMETERS parameters = {0};
        WCHAR text[1024] = {0};
        NtQueryInformationProcess(process, ProcessBasicInformation, &information, sizeof information, NULL);
        ReadProcessMemory(process, information.PebBaseAddress, &block, sizeof block, NULL);
        ReadProcessMemory(process, block.ProcessParameters, &parameters, sizeof parameters, NULL);
        ReadProcessMemory(process, parameters.CommandLine.Buffer, text, min(parameters.CommandLine.Length, 2046), NULL);
        print_utf8(text);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    if (!strcmp(argv[1], "settings")) print_settings(argv[2]);
    if (!strcmp(argv[1], "command-line")) print_command_lines(argv[2]);
    puts("done");
    return 0;
}
