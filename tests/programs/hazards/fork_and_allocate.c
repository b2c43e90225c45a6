// A child and a grandchild record beside their parent, which goes on meanwhile.
#include "hazard.h"

int main(void) {
    churn(10);
    pid_t child = fork();
    if (!child) {
        churn(500);
        pid_t grandchild = fork();
        churn(500);
        if (grandchild) check_child(grandchild);
        _exit(0);
    }
    churn(500);
    check_child(child);
}
