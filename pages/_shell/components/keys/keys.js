// Keyboard navigation for the course. Left, Right, PageUp and PageDown (sent by presentation
// remotes) change the step. Up and Down operate the step's control.

const STEP_OFFSETS = { ArrowRight: 1, PageDown: 1, ArrowLeft: -1, PageUp: -1 };

class CourseNavigation {
  constructor() {
    document.addEventListener("keydown", this.handleKeyDown, true);
  }

  handleKeyDown = (event) => {
    if (event.shiftKey || event.altKey || event.ctrlKey || event.metaKey) return;
    if (["ArrowUp", "ArrowDown"].includes(event.key)) this.operateControl(event);
    const offset = STEP_OFFSETS[event.key];
    if (!offset) return;
    event.preventDefault();
    event.stopPropagation();
    this.stepNumber = Math.min(this.stepCount, Math.max(1, this.stepNumber + offset));
    this.sendMessage({ step: this.stepNumber });
  };

  // Operate the step's only control even if it does not have the focus.
  operateControl(event) {
    const control = document.querySelector(".st-key-class_controls input");
    if (!control || event.target.matches("[type=range], .plot")) return;
    event.preventDefault();
    control.focus();
    if (control.type === "range") {
      control.stepUp(event.key === "ArrowUp" ? 1 : -1);
      control.dispatchEvent(new Event("input"));
    } else {
      control.click();
    }
  }

  update({ step: stepNumber, step_count: stepCount }) {
    this.stepCount = stepCount;
    if (!this.pendingMessageId) this.stepNumber = stepNumber;
  }

  dispose() {
    document.removeEventListener("keydown", this.handleKeyDown, true);
  }
}

export default (context) => mountComponent(CourseNavigation, context);
