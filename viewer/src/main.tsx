import { render } from "preact";
import { load } from "./data/load";
import { DiffPage } from "./ui/DiffPage";
import { ProfilePage } from "./ui/ProfilePage";

const root = document.getElementById("app") as HTMLElement;
const data = document.getElementById("profile") as HTMLElement;

load(data.textContent).then(
  (profile) => {
    data.remove();
    const { diff } = profile.header.conclusions;
    render(diff ? <DiffPage profile={profile} diff={diff} /> : <ProfilePage profile={profile} />, root);
  },
  (error) => {
    const advice = "Either the file is damaged, or this browser is older than Chrome 117, Firefox 115 and Safari 16.4.";
    render(<p class="empty">{`This profile cannot be shown. ${advice} (${error})`}</p>, root);
  },
);
